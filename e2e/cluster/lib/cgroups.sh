# Gives the cluster and each node cgroups of their own. The v2 branches have never been run.
# shellcheck shell=bash

cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Print the cluster's directory in every hierarchy. On v1 it sits under the caller's
# own cgroup, so limits set on the caller still hold. v2 gives no
# controllers to children of a populated cgroup, so there it sits at the top.
cgroup_dirs() {
  local controllers path id
  id=aedile-$NAME-$(cksum <<<"$STATE" | cut -d' ' -f1)
  if cgroup_v2; then echo "/sys/fs/cgroup/$id"; return; fi
  while IFS=: read -r _ controllers path; do
    [[ -z $controllers ]] || echo "/sys/fs/cgroup/${controllers#name=}${path%/}/$id"
  done </proc/self/cgroup
}

delegate() { sed 's/[a-z_]\+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

# join_cgroup LEAF: move this process into LEAF of the cluster's cgroup.
join_cgroup() {
  local top dir file
  while read -r top; do
    for dir in "$top" "$top/$1"; do
      mkdir -p "$dir"
      if cgroup_v2 || [[ ! -e $dir/cpuset.cpus ]]; then continue; fi
      # A new v1 cpuset is empty and refuses processes with ENOSPC.
      for file in cpuset.cpus cpuset.mems; do cat "$dir/../$file" >"$dir/$file"; done
    done
    if cgroup_v2; then delegate "$top"; fi
    echo $$ >"$top/$1/cgroup.procs"
  done <"$STATE/cgroups"
}

# Remount the hierarchies so that the node's own cgroup appears as their root;
# otherwise all kubelets share /kubepods and kill each other's pods as orphans.
mount_node_sys() {
  local controllers dir v2=
  if cgroup_v2; then v2=1; fi
  umount --recursive --lazy /sys # merely covered mounts would still mislead runc
  mount -t sysfs -o ro sysfs /sys
  if [[ $v2 ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/init
    echo $$ >/sys/fs/cgroup/init/cgroup.procs
    delegate /sys/fs/cgroup
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ $controllers ]] || continue
    dir=/sys/fs/cgroup/${controllers#name=}
    mkdir "$dir"
    mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "$dir"
  done </proc/self/cgroup
}

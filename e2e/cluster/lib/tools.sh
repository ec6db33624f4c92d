# Installs what the cluster runs: Kubernetes, CoreDNS and Helm from conda-forge, the rest from Debian.
# shellcheck shell=bash

apt_get() { apt-get -qq -o DPkg::Lock::Timeout=600 -o APT::Sandbox::User=root "$@"; }

# DPkg::Lock::Timeout does not cover the lock that `update` takes.
apt_update() { apt_get update || retry 120 apt_get update; }

# The only change made to the machine outside the cache.
install_system_packages() {
  hash buildah ip iptables jq mmdebstrap openssl 2>/dev/null && return
  echo "installing buildah, iproute2, iptables, jq, mmdebstrap and openssl with apt" >&2
  apt_update
  DEBIAN_FRONTEND=noninteractive apt_get install -y --no-install-recommends \
    buildah iproute2 iptables jq libseccomp2 mmdebstrap openssl >/dev/null
}

# etcd 3.4 (conda-forge, Debian 12) makes streaming lists fail with a 500, so this takes
# Debian 13's from the same mirror, through a private apt state directory.
download_etcd() {
  local private
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) trixie main" >trixie.list
  # The machine's own update hooks (AppStream, PackageKit) must not see these lists.
  printf '#clear APT::Update;\n#clear Acquire::IndexTargets::deb::DEP-11;\n' >apt.conf
  mkdir -p lists/partial
  private=(-c apt.conf -o "Dir::Etc::SourceList=$PWD/trixie.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null)
  apt_get "${private[@]}" update
  apt_get "${private[@]}" download etcd-server
}

# Unpacked, not installed: installing containerd would start a system service.
unpack_debian_packages() {
  local deb
  apt_update
  apt_get download containerd runc containernetworking-plugins catatonit
  download_etcd
  for deb in ./*.deb; do dpkg-deb -x "$deb" "$TOOLS/debs"; done
}

build_pause_image() {
  buildah --root "$PWD/store" --runroot "$PWD/run" --storage-driver vfs build --quiet \
    --isolation chroot --file "$ROOT/e2e/cluster/pause.Containerfile" \
    --tag "oci-archive:$TOOLS/pause.tar:localhost/pause:dev" "$TOOLS/debs/usr/bin" >/dev/null
}

make_tools() {
  conda_install "$TOOLS/conda" kubernetes-{server,node,client}=1.34.3 "$HELM_PACKAGE" coredns=1.8.4
  mkdir scratch
  (cd scratch; unpack_debian_packages; build_pause_image)
  rm -rf scratch
}

install_tools() {
  check_machine
  check_prerequisites
  install_system_packages
  cached kubernetes make_tools "$ROOT"/e2e/cluster/{lib/tools.sh,pause.Containerfile}
}

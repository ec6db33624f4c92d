#!/usr/bin/env bash
# Installs what the tests of the chart need: Prometheus, Lua for Argo CD's health check, socat for the
# stand-in for vLLM, and the parts of vLLM's source that define its arguments and its metrics.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

VLLM_VERSION=$(sed -n 's/.*vllm-openai:v//p' "$ROOT/charts/aedile/values.yaml")

# conda-forge's Prometheus has no promtool, and Debian's cannot discover pods. Debian's is unpacked,
# because installing it starts a service.
make_monitoring() {
  conda_install "$PWD" prometheus=2.34 lua=5.4 socat=1
  apt-get -qq -o APT::Sandbox::User=root download prometheus
  dpkg-deb -x ./*.deb debian
  mv debian/usr/bin/promtool bin
  rm -r debian ./*.deb
}

make_vllm_source() {
  "$PYTHON/bin/pip" download --quiet --no-deps --only-binary :all: --python-version 3.12 \
    --platform manylinux_2_28_x86_64 "vllm==$VLLM_VERSION"
  python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extractall(members=sys.argv[2:])' ./*.whl \
    vllm/{engine/arg_utils,entrypoints/common/cli_args,envs,v1/metrics/loggers}.py
  rm ./*.whl
}

check_prerequisites
install_python
cached monitoring make_monitoring
cached "vllm-$VLLM_VERSION" make_vllm_source

#!/bin/bash
# Put nft, which kube-proxy runs, under $TESTBED_TOOLS. kube-proxy itself comes with install.sh's Kubernetes.
set -euo pipefail
SUITES=bookworm
. "$(dirname "$(realpath "$0")")/apt.sh"

private_apt download nftables libnftables1 libnftnl11 libmnl0 libjansson4 libgmp10 libxtables12 libedit2 libbsd0
for deb in *.deb; do dpkg-deb -x "$deb" "$TOOLS/nftables"; done
libraries=$(dirname "$TOOLS"/nftables/usr/lib/*/libnftables.so.1)
cat >"$TOOLS/bin/nft" <<END
#!/bin/sh
LD_LIBRARY_PATH="$libraries" exec "$TOOLS/nftables/usr/sbin/nft" "\$@"
END
chmod +x "$TOOLS/bin/nft"
ln -sf "$TOOLS/conda/bin/kube-proxy" "$TOOLS/bin/"
"$TOOLS/bin/nft" --version

# ../build runs nfpm in a directory where tree/ is the unpacked archive and deb/ is this folder.
name: allot
version: ${DEB_VERSION}
version_schema: none
arch: ${DEB_ARCH}
platform: linux
section: net
priority: optional
maintainer: The allot project
description: |-
  IP address manager that runs as a Raft cluster
  allot hands out IPv4 and IPv6 addresses over JSON, gRPC and a command line,
  with no outside database. This package has the server and its command line,
  the DHCP server and the CNI plugin.
depends:
  - adduser
umask: 0o022
scripts:
  postinstall: deb/postinst
  preremove: deb/prerm
  postremove: deb/postrm
# No data directory is listed, so dpkg never removes one.
contents:
  - {src: tree/allot, dst: /usr/bin/allot}
  - {src: tree/allot-dhcp, dst: /usr/bin/allot-dhcp}
  - {src: tree/allot-cni, dst: /usr/lib/cni/allot-cni}
  - {src: deb/allot.yml, dst: /etc/allot/allot.yml, type: config|noreplace}
  - {src: deb/dhcp.env, dst: /etc/allot/dhcp.env, type: config|noreplace}
  - {src: deb/allot.service, dst: /usr/lib/systemd/system/allot.service}
  - {src: deb/allot-dhcp.service, dst: /usr/lib/systemd/system/allot-dhcp.service}
  - {src: tree/completions/allot.bash, dst: /usr/share/bash-completion/completions/allot}
  - {src: tree/completions/allot.zsh, dst: /usr/share/zsh/vendor-completions/_allot}
  - {src: tree/completions/allot.fish, dst: /usr/share/fish/vendor_completions.d/allot.fish}
  - {src: tree/README.md, dst: /usr/share/doc/allot/README.md}
  - {src: tree/CHANGELOG.md, dst: /usr/share/doc/allot/CHANGELOG.md}
  - {src: tree/CONTRIBUTING.md, dst: /usr/share/doc/allot/CONTRIBUTING.md}
  - {src: tree/docs, dst: /usr/share/doc/allot/docs}

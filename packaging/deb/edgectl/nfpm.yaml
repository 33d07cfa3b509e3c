name: edgectl
arch: ${GOARCH}
version: ${DEB_VERSION}
version_schema: none
maintainer: ${MAINTAINER}
section: admin
priority: optional
umask: 0o022
deb:
  compression: xz # older dpkg cannot read zstd
depends: ["libc6 (>= 2.27)", adduser, "init-system-helpers (>= 1.51)"]
description: |
  controller and operator's tool for a fleet of edged devices
  edgectl signs models and builds of edged, rolls them out to devices, and
  shows how each device is. 'edgectl serve' is the fleet's controller.
scripts: {postinstall: postinst, preremove: prerm, postremove: postrm}
contents:
  - {src: "${STAGE}/program", dst: /usr/bin/edgectl, expand: true, file_info: {mode: 0755}}
  - {src: "${STAGE}/edgectl/man/*", dst: /usr/share/man/man1/, expand: true}
  - {src: "${STAGE}/edgectl/bash", dst: /usr/share/bash-completion/completions/edgectl, expand: true}
  - {src: "${STAGE}/edgectl/zsh", dst: /usr/share/zsh/vendor-completions/_edgectl, expand: true}
  - {src: "${STAGE}/edgectl/fish", dst: /usr/share/fish/vendor_completions.d/edgectl.fish, expand: true}
  - {src: "${STAGE}/edgectl/changelog.gz", dst: /usr/share/doc/edgectl/changelog.gz, expand: true}
  - {src: ../copyright, dst: /usr/share/doc/edgectl/copyright, file_info: &text {mode: 0644}}
  - {src: edgectl.service, dst: /lib/systemd/system/edgectl.service, file_info: *text}

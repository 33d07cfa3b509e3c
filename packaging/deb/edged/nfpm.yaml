name: edged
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
recommends: [libvulkan1]
description: |
  daemon that keeps a model answering on an edge device
  edged runs models on Vulkan or on the processor for the apps on a device,
  steps down to a lighter model before heat throttles the board, and takes
  signed updates from a fleet's controller.
scripts: {postinstall: postinst, preremove: prerm, postremove: postrm}
contents:
  - {src: "${STAGE}/program", dst: /usr/bin/edged, expand: true, file_info: {mode: 0755}}
  - {src: "${STAGE}/edged/man/*", dst: /usr/share/man/man1/, expand: true}
  - {src: "${STAGE}/edged/bash", dst: /usr/share/bash-completion/completions/edged, expand: true}
  - {src: "${STAGE}/edged/zsh", dst: /usr/share/zsh/vendor-completions/_edged, expand: true}
  - {src: "${STAGE}/edged/fish", dst: /usr/share/fish/vendor_completions.d/edged.fish, expand: true}
  - {src: "${STAGE}/edged/changelog.gz", dst: /usr/share/doc/edged/changelog.gz, expand: true}
  - {src: ../copyright, dst: /usr/share/doc/edged/copyright, file_info: &text {mode: 0644}}
  - {src: edged.service, dst: /lib/systemd/system/edged.service, file_info: *text}
  - {src: edged.socket, dst: /lib/systemd/system/edged.socket, file_info: *text}
  - {src: edged-enroll.service, dst: /lib/systemd/system/edged-enroll.service, file_info: *text}
  - {src: first-boot, dst: /usr/libexec/edged/first-boot, file_info: {mode: 0755}}
  - {src: edged.toml, dst: /etc/edged/edged.toml, type: config, file_info: *text}
  - {src: ../../../docs/openapi.yaml, dst: /usr/share/doc/edged/openapi.yaml, file_info: *text}

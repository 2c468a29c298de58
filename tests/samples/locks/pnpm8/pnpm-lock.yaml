lockfileVersion: '6.0'

settings:
  autoInstallPeers: true
  excludeLinksFromLockfile: false

overrides:
  forced: 2.0.0

importers:

  .:
    dependencies:
      direct:
        specifier: https://registry.example/files/direct.tgz
        version: '@registry.example/files/direct.tgz'
      fork:
        specifier: git+https://git.example/fork.git#v1
        version: git.example/fork/3afa63c2864ece40ef8d990d5b272c8255f76e05
      lib:
        specifier: workspace:*
        version: link:packages/lib
      near:
        specifier: file:./near
        version: file:near
      renamed:
        specifier: npm:core@^2.0.0
        version: /core@2.0.0
      web:
        specifier: ^1.0.0
        version: 1.0.0
    devDependencies:
      tool:
        specifier: 1.0.0
        version: 1.0.0

  packages/lib:
    dependencies:
      '@acme/Plugin':
        specifier: 1.0.0-rc.1
        version: 1.0.0-rc.1(core@1.2.0)
      core:
        specifier: ^1.1.0
        version: 1.2.0

packages:

  /@acme/Plugin@1.0.0-rc.1(core@1.2.0):
    resolution: {integrity: sha512-/4MH9tjb8s0r9dKQRNtGD2J2dx0KuW2WFgIBj06Eh6bWAqh968PptW5ID/ozIbh9tVbzcu1mIylktqPLCEIeEA==}
    peerDependencies:
      core: '*'
    dependencies:
      core: 1.2.0
    optionalDependencies:
      native: 1.0.0
    dev: false

  /core@1.2.0:
    resolution: {integrity: sha512-GgjKVOzCVMw3POFD2yzYzOKHyISkaztS3qdDsEVKF9L5IwU5SMlKGWMba6xVFBx2bzSuS0dsnFbf2D9mDp6qtA==}

  /core@2.0.0:
    resolution: {integrity: sha512-lGRp1ymg0diAsIrkYJqjerJURh/jYH5gEOxBjYtampZtxb+UuTNGYmaaeHRbEQHDdjoTsFGkGSXFW42yA6Bufw==}
    dev: false

  /forced@2.0.0:
    resolution: {integrity: sha512-+RhUOFWEWKIUiPS1twuut/vxEW4jXKtZcqD6uQAvihKjivjWj1NfUjimWt/Y3/SrC7xr0T6p7053JfroBtyf+Q==}
    dev: false

  /helper@1.0.0:
    resolution: {integrity: sha512-xeQAtGBCOuRrtGStpXLJy17b2OITwy4G9ldcpLf4GIKNXnA0XdB29uIc5qcDhOUcOz+YfDaBdEVTrUyM/OiVHg==}
    dev: true

  /left@1.0.0:
    resolution: {integrity: sha512-UIqAhR7TevgeBonAFMCWFGvPdj9lrIk2pEYih5xgJZ2hePAkPl+aKP2GVNtzM1dU3dYwV7b6CcYyqQAtHO59fA==}
    dev: false

  /native@1.0.0:
    resolution: {integrity: sha512-8LarVin+7X+ol7z0jbZwAML3UplG0zRLSkgAVJ4PNG754idFZFBY46hBmS/rtsjpNwDJp93ZIbUOG68uhGsIBQ==}
    requiresBuild: true
    dev: false
    optional: true

  /tool@1.0.0:
    resolution: {integrity: sha512-mxigW3hpxlsEygt9fIfI3PDXhdmAFJkrKdFbyhffXjCVMpLzTo5gdYlbrBye2XsOPJlOy+lmRX9BS67pKWTHnQ==}
    dependencies:
      core: 1.2.0
      helper: 1.0.0
    dev: true

  /web@1.0.0:
    resolution: {integrity: sha512-urBGOqXs5QLV00X5D3VC9ipcnuZz362nfvFcVP4K03ugEaOlNtbskUvu0DNl4507QZu+bZhUPQJhXLFTL96quA==}
    dependencies:
      core: 1.2.0
      forced: 2.0.0
    dev: false

  '@registry.example/files/direct.tgz':
    resolution: {tarball: https://registry.example/files/direct.tgz}
    name: direct
    version: 4.0.0
    dev: false

  file:near:
    resolution: {directory: near, type: directory}
    name: near
    dependencies:
      left: 1.0.0
    dev: false

  git.example/fork/3afa63c2864ece40ef8d990d5b272c8255f76e05:
    resolution: {commit: 3afa63c2864ece40ef8d990d5b272c8255f76e05, repo: https://git.example/fork.git, type: git}
    name: fork
    version: 3.0.0
    dev: false

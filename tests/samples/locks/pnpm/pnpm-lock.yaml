lockfileVersion: '9.0'

settings:
  autoInstallPeers: true
  excludeLinksFromLockfile: false

catalogs:
  default:
    core:
      specifier: ^1.1.0
      version: 1.2.0

overrides:
  forced: 2.0.0

importers:

  .:
    dependencies:
      direct:
        specifier: https://registry.example/files/direct.tgz
        version: https://registry.example/files/direct.tgz
      fork:
        specifier: git+https://git.example/fork.git#v1
        version: git+https://git.example/fork.git#3afa63c2864ece40ef8d990d5b272c8255f76e05
      lib:
        specifier: workspace:*
        version: link:packages/lib
      near:
        specifier: file:./near
        version: file:near
      renamed:
        specifier: npm:core@^2.0.0
        version: core@2.0.0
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
        specifier: 'catalog:'
        version: 1.2.0

packages:

  '@acme/Plugin@1.0.0-rc.1':
    resolution: {integrity: sha512-/4MH9tjb8s0r9dKQRNtGD2J2dx0KuW2WFgIBj06Eh6bWAqh968PptW5ID/ozIbh9tVbzcu1mIylktqPLCEIeEA==}
    peerDependencies:
      core: '*'

  core@1.2.0:
    resolution: {integrity: sha512-GgjKVOzCVMw3POFD2yzYzOKHyISkaztS3qdDsEVKF9L5IwU5SMlKGWMba6xVFBx2bzSuS0dsnFbf2D9mDp6qtA==}

  core@2.0.0:
    resolution: {integrity: sha512-lGRp1ymg0diAsIrkYJqjerJURh/jYH5gEOxBjYtampZtxb+UuTNGYmaaeHRbEQHDdjoTsFGkGSXFW42yA6Bufw==}

  direct@https://registry.example/files/direct.tgz:
    resolution: {integrity: sha512-R9QvBhvb2Q4YxAYZ13UGGOdFNLjewfmYQmqNPsiUCuTW8EOGGNvKP++ow1fBjEPFsW+N5QzUxWu0OFD62XXNWw==, tarball: https://registry.example/files/direct.tgz}
    version: 4.0.0

  forced@2.0.0:
    resolution: {integrity: sha512-+RhUOFWEWKIUiPS1twuut/vxEW4jXKtZcqD6uQAvihKjivjWj1NfUjimWt/Y3/SrC7xr0T6p7053JfroBtyf+Q==}

  fork@git+https://git.example/fork.git#3afa63c2864ece40ef8d990d5b272c8255f76e05:
    resolution: {commit: 3afa63c2864ece40ef8d990d5b272c8255f76e05, repo: https://git.example/fork.git, type: git}
    version: 3.0.0

  helper@1.0.0:
    resolution: {integrity: sha512-xeQAtGBCOuRrtGStpXLJy17b2OITwy4G9ldcpLf4GIKNXnA0XdB29uIc5qcDhOUcOz+YfDaBdEVTrUyM/OiVHg==}

  left@1.0.0:
    resolution: {integrity: sha512-UIqAhR7TevgeBonAFMCWFGvPdj9lrIk2pEYih5xgJZ2hePAkPl+aKP2GVNtzM1dU3dYwV7b6CcYyqQAtHO59fA==}

  native@1.0.0:
    resolution: {integrity: sha512-8LarVin+7X+ol7z0jbZwAML3UplG0zRLSkgAVJ4PNG754idFZFBY46hBmS/rtsjpNwDJp93ZIbUOG68uhGsIBQ==}

  near@file:near:
    resolution: {directory: near, type: directory}

  tool@1.0.0:
    resolution: {integrity: sha512-mxigW3hpxlsEygt9fIfI3PDXhdmAFJkrKdFbyhffXjCVMpLzTo5gdYlbrBye2XsOPJlOy+lmRX9BS67pKWTHnQ==}

  web@1.0.0:
    resolution: {integrity: sha512-urBGOqXs5QLV00X5D3VC9ipcnuZz362nfvFcVP4K03ugEaOlNtbskUvu0DNl4507QZu+bZhUPQJhXLFTL96quA==}

snapshots:

  '@acme/Plugin@1.0.0-rc.1(core@1.2.0)':
    dependencies:
      core: 1.2.0
    optionalDependencies:
      native: 1.0.0

  core@1.2.0: {}

  core@2.0.0: {}

  direct@https://registry.example/files/direct.tgz: {}

  forced@2.0.0: {}

  fork@git+https://git.example/fork.git#3afa63c2864ece40ef8d990d5b272c8255f76e05: {}

  helper@1.0.0: {}

  left@1.0.0: {}

  native@1.0.0:
    optional: true

  near@file:near:
    dependencies:
      left: 1.0.0

  tool@1.0.0:
    dependencies:
      core: 1.2.0
      helper: 1.0.0

  web@1.0.0:
    dependencies:
      core: 1.2.0
      forced: 2.0.0

npmRegistryServer: "https://registry.example/npm"
catalog:
  core: ^1.1.0

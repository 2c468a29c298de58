packages:
  - packages/*
catalog:
  core: ^1.1.0

# Programs that `make tools` installs into .tools/env. The protobuf plugins are
# pinned in go.mod beside this file.
channels:
  - conda-forge
dependencies:
  - buf=1.66.0
  - golangci-lint=2.12.2
  - grpcurl=1.9.3
  - mypy=2.3.0
  - opentofu=1.11.5
  - ruff=0.16.9
  - seaweedfs=4.18

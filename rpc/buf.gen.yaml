version: v2
managed:
  enabled: true
  override:
    - file_option: go_package
      path: allot/v1
      value: github.com/allot-ipam/allot/rpc/allotv1;allotv1
plugins:
  - local: [go, tool, -modfile=../.tools/go.mod, protoc-gen-go]
    out: .
    opt: module=github.com/allot-ipam/allot/rpc
  - local: [go, tool, -modfile=../.tools/go.mod, protoc-gen-connect-go]
    out: .
    opt: [module=github.com/allot-ipam/allot/rpc, simple]
  - local: [go, run, ./internal/protoc-gen-fastpb]
    out: .
    strategy: all
  - local: [go, run, ./internal/protoc-gen-reference]
    out: ..
    strategy: all

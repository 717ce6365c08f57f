# Generated from rpc/proto by "make generate". Do not edit.
openapi: 3.1.0
info:
  title: allot
  version: v1
  description: |-
    allot's unary calls, as the Connect protocol serves them in JSON. Any node takes any call.

    A request with an unknown field is refused. A reply includes fields that are false, zero or empty, but leaves out a message, a time, a duration or an optional field that is unset. 64-bit numbers are strings.

    A call marked x-allot-read also works by GET, with the query parameters encoding=json and message=REQUEST.

    These calls stream their replies, which OpenAPI cannot describe, and need a Connect or gRPC client: IpamService.Watch, IpamService.Export, ClusterService.SaveSnapshot.
servers:
  - url: http://127.0.0.1:7420
    description: A node's default address. A secured cluster uses https.
security:
  - bearer: []
  - {}
tags:
  - name: IpamService
    description: IpamService manages the address plan and the addresses in it. Any node takes any call.
  - name: ClusterService
    description: ClusterService forms and inspects the cluster.
  - name: RegionService
    description: RegionService joins clusters into a tree, and reads across it.
  - name: AuthService
    description: 'AuthService manages allot''s own tokens. A caller sends one, or a credential of an outside identity service, in the header "Authorization: Bearer ...".'
  - name: DriverService
    description: DriverService is what allot asks of an IPAM that is the authority for some ranges. allot serves it too, so one cluster can be another's driver. Each grant is held under a key. A repeat with a key that holds something returns the same answer, and a refusal is not remembered. A grant must be durable before it is answered. Refuse with already_exists if what was named is taken, with resource_exhausted if nothing is free, and with invalid_argument, not_found or failed_precondition for other causes. allot repeats a call that ends in unavailable, unknown, internal or aborted.
paths:
  /allot.v1.IpamService/Allocate:
    post:
      operationId: IpamService_Allocate
      tags:
        - IpamService
      summary: Allocate
      description: Allocate ensures that (tenant, space, owner, interface) holds addresses. The same request again returns the same ones; a request that differs from what is held in its target, address or count fails with already_exists. A request for a family that the interface lacks adds that.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AllocateRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AllocateResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Release:
    post:
      operationId: IpamService_Release
      tags:
        - IpamService
      summary: Release
      description: Release frees addresses after checking their holder. Releasing what nobody holds succeeds; an address that another owner holds is failed_precondition.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReleaseRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReleaseResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Lookup:
    post:
      operationId: IpamService_Lookup
      tags:
        - IpamService
      summary: Lookup
      description: Lookup tells who holds an address.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/LookupRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LookupResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListAllocations:
    post:
      operationId: IpamService_ListAllocations
      tags:
        - IpamService
      summary: ListAllocations
      description: ListAllocations pages through allocations. Pages are not one snapshot.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListAllocationsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListAllocationsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Renew:
    post:
      operationId: IpamService_Renew
      tags:
        - IpamService
      summary: Renew
      description: Renew extends leases, and never shortens one. What is permanent stays so. If the owner holds nothing of what is named, it fails with not_found.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RenewRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RenewResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Batch:
    post:
      operationId: IpamService_Batch
      tags:
        - IpamService
      summary: Batch
      description: Batch carries many allocations, releases, renewals and lookups, each with its own result. Without a quorum, one that has a write fails as a whole.
      x-allot-role: reader
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BatchRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BatchResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Transact:
    post:
      operationId: IpamService_Transact
      tags:
        - IpamService
      summary: Transact
      description: 'Transact carries out many operations as one write: all or none. Each needs the role of its own call. A refusal names the step.'
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TransactRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TransactResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdateAllocation:
    post:
      operationId: IpamService_UpdateAllocation
      tags:
        - IpamService
      summary: UpdateAllocation
      description: UpdateAllocation changes labels, hostname, MAC, lease or allowGateway. On one network, or in a subnet on none, a MAC belongs to one owner and interface; a second use is already_exists.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateAllocationRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateAllocationResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/TransferAddresses:
    post:
      operationId: IpamService_TransferAddresses
      tags:
        - IpamService
      summary: TransferAddresses
      description: TransferAddresses hands addresses to another holder, with no moment in which nobody has them.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TransferAddressesRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TransferAddressesResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Renumber:
    post:
      operationId: IpamService_Renumber
      tags:
        - IpamService
      summary: Renumber
      description: Renumber gives holders an address in another subnet beside their own, which is marked as leaving; or finishes or aborts that. The same request again passes over those that have begun.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RenumberRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RenumberResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/AddFamily:
    post:
      operationId: IpamService_AddFamily
      tags:
        - IpamService
      summary: AddFamily
      description: AddFamily gives the holders on a network the family that they lack. It can be run again.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AddFamilyRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AddFamilyResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Reconcile:
    post:
      operationId: IpamService_Reconcile
      tags:
        - IpamService
      summary: Reconcile
      description: Reconcile releases the allocations of a scope whose owners are not listed as alive.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReconcileRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReconcileResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Search:
    post:
      operationId: IpamService_Search
      tags:
        - IpamService
      summary: Search
      description: Search finds records of any kind, in every space that the caller sees, best match first.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SearchRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SearchResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListHistory:
    post:
      operationId: IpamService_ListHistory
      tags:
        - IpamService
      summary: ListHistory
      description: ListHistory tells who has held an address, and how each holding ended.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListHistoryRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListHistoryResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListChanges:
    post:
      operationId: IpamService_ListChanges
      tags:
        - IpamService
      summary: ListChanges
      description: ListChanges pages through the change log, newest first. Only a tenant admin gets the changes to tokens.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListChangesRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListChangesResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Undo:
    post:
      operationId: IpamService_Undo
      tags:
        - IpamService
      summary: Undo
      description: Undo makes a new change that reverses an earlier write, whole or not at all, or a run of writes in steps. It is refused if their records have changed since, and needs the role of the calls that it stands for.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UndoRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UndoResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/AttachFloating:
    post:
      operationId: IpamService_AttachFloating
      tags:
        - IpamService
      summary: AttachFloating
      description: AttachFloating attaches a floating address to a fixed one, or moves it there in one step. Releasing the fixed address detaches it.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AttachFloatingRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AttachFloatingResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DetachFloating:
    post:
      operationId: IpamService_DetachFloating
      tags:
        - IpamService
      summary: DetachFloating
      description: DetachFloating detaches a floating address without releasing it.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DetachFloatingRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DetachFloatingResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreateClaim:
    post:
      operationId: IpamService_CreateClaim
      tags:
        - IpamService
      summary: CreateClaim
      description: CreateClaim checks that a network has room, counting other pending claims, and returns a claim with no address. The same request again returns the same claim.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateClaimRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateClaimResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/BindClaim:
    post:
      operationId: IpamService_BindClaim
      tags:
        - IpamService
      summary: BindClaim
      description: BindClaim allocates a claim's addresses from the subnets that serve a host. If it fails, the claim stays as it was. A bound claim moves to another host only if its subnets serve that host too.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BindClaimRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BindClaimResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetClaim:
    post:
      operationId: IpamService_GetClaim
      tags:
        - IpamService
      summary: GetClaim
      description: GetClaim returns a claim, and can wait until it is bound.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetClaimRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetClaimResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListClaims:
    post:
      operationId: IpamService_ListClaims
      tags:
        - IpamService
      summary: ListClaims
      description: ListClaims pages through claims.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListClaimsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListClaimsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteClaim:
    post:
      operationId: IpamService_DeleteClaim
      tags:
        - IpamService
      summary: DeleteClaim
      description: DeleteClaim withdraws a claim, and releases what it holds.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteClaimRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteClaimResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreateReservation:
    post:
      operationId: IpamService_CreateReservation
      tags:
        - IpamService
      summary: CreateReservation
      description: CreateReservation pins an address to a client, whose Allocate then gets it. The same request again returns the same reservation.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateReservationRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateReservationResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetReservation:
    post:
      operationId: IpamService_GetReservation
      tags:
        - IpamService
      summary: GetReservation
      description: GetReservation returns one reservation.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetReservationRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetReservationResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListReservations:
    post:
      operationId: IpamService_ListReservations
      tags:
        - IpamService
      summary: ListReservations
      description: ListReservations pages through reservations.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListReservationsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListReservationsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteReservation:
    post:
      operationId: IpamService_DeleteReservation
      tags:
        - IpamService
      summary: DeleteReservation
      description: DeleteReservation unpins an address. Whoever holds it keeps it.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteReservationRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteReservationResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreateSubnet:
    post:
      operationId: IpamService_CreateSubnet
      tags:
        - IpamService
      summary: CreateSubnet
      description: CreateSubnet adds a subnet by its CIDR, or carves one from a block. A taken name or an overlap is already_exists, but the same request again returns the same subnet.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetSubnet:
    post:
      operationId: IpamService_GetSubnet
      tags:
        - IpamService
      summary: GetSubnet
      description: GetSubnet returns a subnet and its usage.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListSubnets:
    post:
      operationId: IpamService_ListSubnets
      tags:
        - IpamService
      summary: ListSubnets
      description: ListSubnets pages through a space's subnets.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListSubnetsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListSubnetsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdateSubnet:
    post:
      operationId: IpamService_UpdateSubnet
      tags:
        - IpamService
      summary: UpdateSubnet
      description: UpdateSubnet changes a subnet, also while it is in use. An edit that would strand a holder is failed_precondition, and names some.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteSubnet:
    post:
      operationId: IpamService_DeleteSubnet
      tags:
        - IpamService
      summary: DeleteSubnet
      description: DeleteSubnet removes a subnet. One that has holders is failed_precondition.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/SplitSubnet:
    post:
      operationId: IpamService_SplitSubnet
      tags:
        - IpamService
      summary: SplitSubnet
      description: SplitSubnet cuts a subnet into parts that keep its holders. It is refused if one of those would become a network, broadcast or gateway address.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SplitSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SplitSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/MergeSubnets:
    post:
      operationId: IpamService_MergeSubnets
      tags:
        - IpamService
      summary: MergeSubnets
      description: MergeSubnets makes one subnet of neighbours that form one prefix. Their other gateways stay reserved.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MergeSubnetsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MergeSubnetsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/MoveSubnet:
    post:
      operationId: IpamService_MoveSubnet
      tags:
        - IpamService
      summary: MoveSubnet
      description: MoveSubnet moves a subnet to another network, block or space.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MoveSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MoveSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Rename:
    post:
      operationId: IpamService_Rename
      tags:
        - IpamService
      summary: Rename
      description: Rename gives a record another name. All that refers to it follows.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RenameRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RenameResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreateTenant:
    post:
      operationId: IpamService_CreateTenant
      tags:
        - IpamService
      summary: CreateTenant
      description: CreateTenant adds a tenant.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateTenantRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateTenantResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetTenant:
    post:
      operationId: IpamService_GetTenant
      tags:
        - IpamService
      summary: GetTenant
      description: GetTenant returns one tenant.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetTenantRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetTenantResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListTenants:
    post:
      operationId: IpamService_ListTenants
      tags:
        - IpamService
      summary: ListTenants
      description: ListTenants pages through tenants.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListTenantsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListTenantsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdateTenant:
    post:
      operationId: IpamService_UpdateTenant
      tags:
        - IpamService
      summary: UpdateTenant
      description: UpdateTenant changes a tenant. A quota below what it holds only stops it from taking more.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateTenantRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateTenantResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteTenant:
    post:
      operationId: IpamService_DeleteTenant
      tags:
        - IpamService
      summary: DeleteTenant
      description: DeleteTenant removes a tenant that holds and owns nothing.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteTenantRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteTenantResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/EndCooling:
    post:
      operationId: IpamService_EndCooling
      tags:
        - IpamService
      summary: EndCooling
      description: EndCooling ends the cooldown, quarantine or inUseFor of every address that a tenant has given up, in all spaces. Make sure first that no machine still uses them.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/EndCoolingRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EndCoolingResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreateSpace:
    post:
      operationId: IpamService_CreateSpace
      tags:
        - IpamService
      summary: CreateSpace
      description: CreateSpace adds a private space.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateSpaceRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateSpaceResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetSpace:
    post:
      operationId: IpamService_GetSpace
      tags:
        - IpamService
      summary: GetSpace
      description: GetSpace returns one space.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetSpaceRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetSpaceResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListSpaces:
    post:
      operationId: IpamService_ListSpaces
      tags:
        - IpamService
      summary: ListSpaces
      description: ListSpaces pages through spaces.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListSpacesRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListSpacesResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdateSpace:
    post:
      operationId: IpamService_UpdateSpace
      tags:
        - IpamService
      summary: UpdateSpace
      description: UpdateSpace changes a space.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateSpaceRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateSpaceResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteSpace:
    post:
      operationId: IpamService_DeleteSpace
      tags:
        - IpamService
      summary: DeleteSpace
      description: DeleteSpace removes an empty space. "default" and "public" stay.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteSpaceRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteSpaceResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreateBlock:
    post:
      operationId: IpamService_CreateBlock
      tags:
        - IpamService
      summary: CreateBlock
      description: CreateBlock adds a block by its prefixes, or carves one from a parent. The same request again returns the same block.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateBlockRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateBlockResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetBlock:
    post:
      operationId: IpamService_GetBlock
      tags:
        - IpamService
      summary: GetBlock
      description: GetBlock returns one block.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetBlockRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetBlockResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListBlocks:
    post:
      operationId: IpamService_ListBlocks
      tags:
        - IpamService
      summary: ListBlocks
      description: ListBlocks pages through blocks.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListBlocksRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListBlocksResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdateBlock:
    post:
      operationId: IpamService_UpdateBlock
      tags:
        - IpamService
      summary: UpdateBlock
      description: UpdateBlock changes a block.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateBlockRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateBlockResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteBlock:
    post:
      operationId: IpamService_DeleteBlock
      tags:
        - IpamService
      summary: DeleteBlock
      description: DeleteBlock removes a block that has nothing in it.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteBlockRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteBlockResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/MoveBlock:
    post:
      operationId: IpamService_MoveBlock
      tags:
        - IpamService
      summary: MoveBlock
      description: MoveBlock moves a block to another parent or space.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MoveBlockRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MoveBlockResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetCapacity:
    post:
      operationId: IpamService_GetCapacity
      tags:
        - IpamService
      summary: GetCapacity
      description: GetCapacity ranks a space's subnets, networks, blocks and pools by fullness, and says when each fills at its present rate.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetCapacityRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetCapacityResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListFreePrefixes:
    post:
      operationId: IpamService_ListFreePrefixes
      tags:
        - IpamService
      summary: ListFreePrefixes
      description: ListFreePrefixes pages through a block's free space.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListFreePrefixesRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListFreePrefixesResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreateNetwork:
    post:
      operationId: IpamService_CreateNetwork
      tags:
        - IpamService
      summary: CreateNetwork
      description: CreateNetwork adds a network.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateNetworkRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateNetworkResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetNetwork:
    post:
      operationId: IpamService_GetNetwork
      tags:
        - IpamService
      summary: GetNetwork
      description: GetNetwork returns one network.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetNetworkRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetNetworkResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListNetworks:
    post:
      operationId: IpamService_ListNetworks
      tags:
        - IpamService
      summary: ListNetworks
      description: ListNetworks pages through networks.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListNetworksRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListNetworksResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdateNetwork:
    post:
      operationId: IpamService_UpdateNetwork
      tags:
        - IpamService
      summary: UpdateNetwork
      description: UpdateNetwork changes a network.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateNetworkRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateNetworkResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteNetwork:
    post:
      operationId: IpamService_DeleteNetwork
      tags:
        - IpamService
      summary: DeleteNetwork
      description: DeleteNetwork removes a network that has no subnets.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteNetworkRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteNetworkResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreatePool:
    post:
      operationId: IpamService_CreatePool
      tags:
        - IpamService
      summary: CreatePool
      description: CreatePool adds a pool of VLANs, VNIs or MACs. It takes in those that are in use already.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreatePoolRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreatePoolResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetPool:
    post:
      operationId: IpamService_GetPool
      tags:
        - IpamService
      summary: GetPool
      description: GetPool returns one pool with its usage, and tells who has a number.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetPoolRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetPoolResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListPools:
    post:
      operationId: IpamService_ListPools
      tags:
        - IpamService
      summary: ListPools
      description: ListPools pages through pools.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListPoolsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListPoolsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdatePool:
    post:
      operationId: IpamService_UpdatePool
      tags:
        - IpamService
      summary: UpdatePool
      description: UpdatePool changes a pool. It cannot give up a number that is in use.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdatePoolRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdatePoolResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeletePool:
    post:
      operationId: IpamService_DeletePool
      tags:
        - IpamService
      summary: DeletePool
      description: DeletePool removes a pool none of whose numbers is in use.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeletePoolRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeletePoolResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreatePolicy:
    post:
      operationId: IpamService_CreatePolicy
      tags:
        - IpamService
      summary: CreatePolicy
      description: CreatePolicy adds a policy.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreatePolicyRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreatePolicyResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetPolicy:
    post:
      operationId: IpamService_GetPolicy
      tags:
        - IpamService
      summary: GetPolicy
      description: GetPolicy returns one policy.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetPolicyRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetPolicyResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListPolicies:
    post:
      operationId: IpamService_ListPolicies
      tags:
        - IpamService
      summary: ListPolicies
      description: ListPolicies pages through policies.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListPoliciesRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListPoliciesResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdatePolicy:
    post:
      operationId: IpamService_UpdatePolicy
      tags:
        - IpamService
      summary: UpdatePolicy
      description: UpdatePolicy changes a policy, and so every subnet that names it. It is refused if it would exclude an address that is held.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdatePolicyRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdatePolicyResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeletePolicy:
    post:
      operationId: IpamService_DeletePolicy
      tags:
        - IpamService
      summary: DeletePolicy
      description: DeletePolicy removes a policy that no subnet names.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeletePolicyRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeletePolicyResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/PutHost:
    post:
      operationId: IpamService_PutHost
      tags:
        - IpamService
      summary: PutHost
      description: PutHost creates a host or replaces its labels. Its allocations stay as they are.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PutHostRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PutHostResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetHost:
    post:
      operationId: IpamService_GetHost
      tags:
        - IpamService
      summary: GetHost
      description: GetHost returns one host.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetHostRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetHostResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListHosts:
    post:
      operationId: IpamService_ListHosts
      tags:
        - IpamService
      summary: ListHosts
      description: ListHosts pages through hosts.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListHostsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListHostsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteHost:
    post:
      operationId: IpamService_DeleteHost
      tags:
        - IpamService
      summary: DeleteHost
      description: DeleteHost removes a host that no claim is bound to. Its allocations stay as they are.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteHostRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteHostResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/CreateDriver:
    post:
      operationId: IpamService_CreateDriver
      tags:
        - IpamService
      summary: CreateDriver
      description: CreateDriver adds an outside IPAM that blocks and subnets may name.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateDriverRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateDriverResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/GetDriver:
    post:
      operationId: IpamService_GetDriver
      tags:
        - IpamService
      summary: GetDriver
      description: GetDriver returns one driver.
      x-allot-role: cluster-admin
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetDriverRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetDriverResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ListDrivers:
    post:
      operationId: IpamService_ListDrivers
      tags:
        - IpamService
      summary: ListDrivers
      description: ListDrivers returns a page of drivers.
      x-allot-role: cluster-admin
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListDriversRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListDriversResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/UpdateDriver:
    post:
      operationId: IpamService_UpdateDriver
      tags:
        - IpamService
      summary: UpdateDriver
      description: UpdateDriver changes how a driver is reached.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateDriverRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateDriverResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/DeleteDriver:
    post:
      operationId: IpamService_DeleteDriver
      tags:
        - IpamService
      summary: DeleteDriver
      description: DeleteDriver removes a driver that nothing names.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteDriverRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteDriverResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/SyncDriver:
    post:
      operationId: IpamService_SyncDriver
      tags:
        - IpamService
      summary: SyncDriver
      description: SyncDriver shows where the cluster and a driver disagree, and repairs that on request.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SyncDriverRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SyncDriverResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/ConfirmGrants:
    post:
      operationId: IpamService_ConfirmGrants
      tags:
        - IpamService
      summary: ConfirmGrants
      description: ConfirmGrants tells a restored cluster that a region has synced with it. The region's SyncDriver calls it.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ConfirmGrantsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ConfirmGrantsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/MapSubnet:
    post:
      operationId: IpamService_MapSubnet
      tags:
        - IpamService
      summary: MapSubnet
      description: MapSubnet counts a subnet's usage part by part.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MapSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MapSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.IpamService/Import:
    post:
      operationId: IpamService_Import
      tags:
        - IpamService
      summary: Import
      description: Import ensures that records exist, such as those of an export.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ImportRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ImportResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/Status:
    post:
      operationId: ClusterService_Status
      tags:
        - ClusterService
      summary: Status
      description: Status describes the cluster as this node sees it. It needs no quorum.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/StatusRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StatusResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/Init:
    post:
      operationId: ClusterService_Init
      tags:
        - ClusterService
      summary: Init
      description: Init founds a cluster on this node; the blank nodes that it has found then join. It is refused if this node or any that it has found is in a cluster.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InitRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InitResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/StateHash:
    post:
      operationId: ClusterService_StateHash
      tags:
        - ClusterService
      summary: StateHash
      description: StateHash digests this node's copy of the records. Two nodes at the same revision must give the same hash.
      x-allot-role: cluster-admin
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/StateHashRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StateHashResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/Verify:
    post:
      operationId: ClusterService_Verify
      tags:
        - ClusterService
      summary: Verify
      description: Verify compares every member's records as they were at one point of the log.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/VerifyRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VerifyResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/RemoveMember:
    post:
      operationId: ClusterService_RemoveMember
      tags:
        - ClusterService
      summary: RemoveMember
      description: RemoveMember takes a member out. It stops, and its certificate is refused until AdmitMember. Like DemoteMember, it is failed_precondition if the rest could not form a quorum. A leader hands over first.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RemoveMemberRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RemoveMemberResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/AdmitMember:
    post:
      operationId: ClusterService_AdmitMember
      tags:
        - ClusterService
      summary: AdmitMember
      description: AdmitMember lets a removed member's certificate join again, from an empty data directory. It is failed_precondition until every member knows command format 2.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AdmitMemberRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AdmitMemberResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/DemoteMember:
    post:
      operationId: ClusterService_DemoteMember
      tags:
        - ClusterService
      summary: DemoteMember
      description: DemoteMember takes a member's vote away until it is promoted.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DemoteMemberRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DemoteMemberResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/PromoteMember:
    post:
      operationId: ClusterService_PromoteMember
      tags:
        - ClusterService
      summary: PromoteMember
      description: PromoteMember gives a demoted member that has caught up its vote back.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PromoteMemberRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PromoteMemberResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/TransferLeader:
    post:
      operationId: ClusterService_TransferLeader
      tags:
        - ClusterService
      summary: TransferLeader
      description: TransferLeader makes another voter the leader.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TransferLeaderRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TransferLeaderResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/Resume:
    post:
      operationId: ClusterService_Resume
      tags:
        - ClusterService
      summary: Resume
      description: Resume lets automatic allocation go on after a restore or a recovery. It is failed_precondition while a node of the old cluster answers, and until every region that holds delegations has synced or is named as gone.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ResumeRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResumeResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/GetSettings:
    post:
      operationId: ClusterService_GetSettings
      tags:
        - ClusterService
      summary: GetSettings
      description: GetSettings returns the cluster-wide settings.
      x-allot-role: cluster-admin
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetSettingsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetSettingsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.ClusterService/UpdateSettings:
    post:
      operationId: ClusterService_UpdateSettings
      tags:
        - ClusterService
      summary: UpdateSettings
      description: UpdateSettings changes them.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateSettingsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateSettingsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.RegionService/CreateRegion:
    post:
      operationId: RegionService_CreateRegion
      tags:
        - RegionService
      summary: CreateRegion
      description: CreateRegion adds a region, and a token that can only take, report and return its prefixes.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateRegionRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateRegionResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.RegionService/GetRegion:
    post:
      operationId: RegionService_GetRegion
      tags:
        - RegionService
      summary: GetRegion
      description: GetRegion returns a region, and what it has reported.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetRegionRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetRegionResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.RegionService/ListRegions:
    post:
      operationId: RegionService_ListRegions
      tags:
        - RegionService
      summary: ListRegions
      description: ListRegions lists a space's regions, with their prefixes and their room.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListRegionsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListRegionsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.RegionService/UpdateRegion:
    post:
      operationId: RegionService_UpdateRegion
      tags:
        - RegionService
      summary: UpdateRegion
      description: UpdateRegion changes a region. What it holds stays its own.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateRegionRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UpdateRegionResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.RegionService/DeleteRegion:
    post:
      operationId: RegionService_DeleteRegion
      tags:
        - RegionService
      summary: DeleteRegion
      description: DeleteRegion removes a region that holds nothing, and revokes its token.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeleteRegionRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeleteRegionResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.RegionService/JoinRegion:
    post:
      operationId: RegionService_JoinRegion
      tags:
        - RegionService
      summary: JoinRegion
      description: JoinRegion makes this cluster a region of another, with blocks that grow from there.
      x-allot-role: cluster-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/JoinRegionRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JoinRegionResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.RegionService/ReportRegion:
    post:
      operationId: RegionService_ReportRegion
      tags:
        - RegionService
      summary: ReportRegion
      description: ReportRegion is how a region tells its parent of itself. It needs the region's token.
      x-allot-role: reader
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReportRegionRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReportRegionResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.RegionService/AskRegions:
    post:
      operationId: RegionService_AskRegions
      tags:
        - RegionService
      summary: AskRegions
      description: AskRegions puts one question to this cluster and to all the regions beneath it, side by side.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AskRegionsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AskRegionsResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.AuthService/GetIdentity:
    post:
      operationId: AuthService_GetIdentity
      tags:
        - AuthService
      summary: GetIdentity
      description: GetIdentity says who the caller is taken for.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GetIdentityRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GetIdentityResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.AuthService/CreateToken:
    post:
      operationId: AuthService_CreateToken
      tags:
        - AuthService
      summary: CreateToken
      description: CreateToken makes a token. Only a digest of its secret is stored.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateTokenRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreateTokenResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.AuthService/ListTokens:
    post:
      operationId: AuthService_ListTokens
      tags:
        - AuthService
      summary: ListTokens
      description: ListTokens pages through tokens, expired ones included.
      x-allot-role: tenant-admin
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListTokensRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListTokensResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.AuthService/RevokeToken:
    post:
      operationId: AuthService_RevokeToken
      tags:
        - AuthService
      summary: RevokeToken
      description: RevokeToken ends a token and its open watches.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RevokeTokenRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RevokeTokenResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.AuthService/ResumeTokens:
    post:
      operationId: AuthService_ResumeTokens
      tags:
        - AuthService
      summary: ResumeTokens
      description: ResumeTokens lets tokens work again that a restore or a recovery has suspended.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ResumeTokensRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResumeTokensResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.DriverService/AllocateSubnet:
    post:
      operationId: DriverService_AllocateSubnet
      tags:
        - DriverService
      summary: AllocateSubnet
      description: 'AllocateSubnet grants a prefix: any of a length, or an exact one.'
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AllocateSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AllocateSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.DriverService/ReleaseSubnet:
    post:
      operationId: DriverService_ReleaseSubnet
      tags:
        - DriverService
      summary: ReleaseSubnet
      description: ReleaseSubnet frees the prefix that a key holds. It succeeds if there is none.
      x-allot-role: tenant-admin
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReleaseSubnetRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReleaseSubnetResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.DriverService/AllocateAddress:
    post:
      operationId: DriverService_AllocateAddress
      tags:
        - DriverService
      summary: AllocateAddress
      description: 'AllocateAddress grants an address: any, an exact one, or the EUI-64 one of a MAC.'
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AllocateAddressRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AllocateAddressResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.DriverService/ReleaseAddress:
    post:
      operationId: DriverService_ReleaseAddress
      tags:
        - DriverService
      summary: ReleaseAddress
      description: ReleaseAddress frees the address that a key holds. It succeeds if there is none.
      x-allot-role: allocator
      x-allot-read: false
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReleaseAddressRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReleaseAddressResponse'
        default:
          $ref: '#/components/responses/Error'
  /allot.v1.DriverService/ListGrants:
    post:
      operationId: DriverService_ListGrants
      tags:
        - DriverService
      summary: ListGrants
      description: ListGrants lists what a client holds, including all that was granted before the call.
      x-allot-role: reader
      x-allot-read: true
      parameters:
        - $ref: '#/components/parameters/ClusterId'
        - $ref: '#/components/parameters/Timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListGrantsRequest'
      responses:
        "200":
          description: The call succeeded.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListGrantsResponse'
        default:
          $ref: '#/components/responses/Error'
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A token of allot's own, or of an identity service. Only a cluster without authentication takes calls that lack one.
  parameters:
    ClusterId:
      name: Allot-Cluster-Id
      in: header
      description: Has any other cluster refuse the call.
      schema:
        type: string
    Timeout:
      name: Connect-Timeout-Ms
      in: header
      description: How long the caller will wait, in milliseconds.
      schema:
        type: integer
  responses:
    Error:
      description: The call failed. The HTTP status follows from the code.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/ConnectError'
  schemas:
    ConnectError:
      type: object
      description: An error of the Connect protocol. If allot itself raised it, details[0].debug has its reason.
      required:
        - code
      properties:
        code:
          type: string
          enum:
            - canceled
            - unknown
            - invalid_argument
            - deadline_exceeded
            - not_found
            - already_exists
            - permission_denied
            - resource_exhausted
            - failed_precondition
            - aborted
            - out_of_range
            - unimplemented
            - internal
            - unavailable
            - data_loss
            - unauthenticated
        message:
          type: string
          description: For people to read. It may change between releases.
        details:
          type: array
          items:
            type: object
            properties:
              type:
                type: string
                description: Always allot.v1.ErrorDetail.
              value:
                type: string
                description: The detail in binary protobuf, as base64 without padding.
              debug:
                $ref: '#/components/schemas/ErrorDetail'
    ResponseHeader:
      type: object
      description: ResponseHeader says who answered, and from which state.
      properties:
        clusterId:
          type: string
          description: The cluster's id. Send it back in the HTTP header Allot-Cluster-Id to have any other cluster refuse the call.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The cluster-wide revision that the answer reflects. Each write that changes something takes the next one.
        node:
          type: string
          description: The name of the node that answered.
        stale:
          type: boolean
          description: The node may be behind the cluster, so a local read may miss recent writes.
        dryRun:
          $ref: '#/components/schemas/DryRun'
          description: Set if the call was a dry run. The revision is then that of the state on which it was tried. Import and Undo leave it out, since their own replies say what would change.
    DryRun:
      type: object
      description: DryRun is what a write would change.
      properties:
        changes:
          type: array
          items:
            type: object
            required:
              - '@type'
            additionalProperties: true
          description: 'The first of the changes, in order: up to 1000. Each is an allot.v1.Change without revision and time.'
        changeCount:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: How many changes there would be in all.
    InheritedLabel:
      type: object
      description: 'InheritedLabel is a label that a record has from one around it. The nearest source of a key wins: the record itself, an address''s subnet, the network, then the blocks from the innermost out.'
      properties:
        value:
          type: string
          description: The label's value.
        kind:
          type: string
          description: 'The kind of record that has the label: "subnet", "network" or "block".'
        name:
          type: string
          description: That record's name.
    ErrorDetail:
      type: object
      description: ErrorDetail is attached to every error that allot itself raises.
      properties:
        reason:
          type: string
          description: A stable, machine-readable cause in UPPER_SNAKE_CASE, such as SUBNET_FULL.
        outcome:
          $ref: '#/components/schemas/WriteOutcome'
          description: What became of a write.
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who refused, and from which state. A not_found can be stale like any other read.
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: Which operation of a transaction was refused, counted from 1. Zero for any other error.
        explanation:
          $ref: '#/components/schemas/AddressExplanation'
          description: What the address is, if a Lookup has found no holder. A step of a transaction says that only in its message.
    AddressExplanation:
      type: object
      description: AddressExplanation says what an address without a holder is, as far as the caller may know.
      properties:
        state:
          $ref: '#/components/schemas/AddressState'
          description: What it is.
        subnet:
          type: string
          description: The name of the subnet that it lies in, or whose gateway it is.
        cidr:
          type: string
          description: That subnet's CIDR.
        block:
          type: string
          description: The innermost block around it, if it lies in no subnet.
        policy:
          type: string
          description: The policy that excludes it. Empty if the subnet itself does.
        rule:
          type: string
          description: The rule that excludes it, such as "exclude 10.0.0.8/29" or "last octet 255".
        reservation:
          type: string
          description: The address or range of the reservation that has it. One that cools down may be reserved too.
        owner:
          type: string
          description: The owner that it is reserved for, if any.
        interface:
          type: string
          description: That owner's interface.
        mac:
          type: string
          description: The MAC that it is reserved for, if any.
        description:
          type: string
          description: The reservation's description.
        coolingUntil:
          type: string
          format: date-time
          description: When its cooldown ends, by this node's clock. It may end later.
        delegatedTo:
          type: string
          description: The driver client that its subnet is delegated to.
        region:
          type: string
          description: The region that has it, if that client is one.
    Subnet:
      type: object
      description: Subnet is one CIDR that holds addresses. Subnets of a space never overlap.
      properties:
        name:
          type: string
          description: 'Required: unique in the space.'
        cidr:
          type: string
          description: 'The prefix, without host bits: "10.0.0.0/24".'
        gateway:
          type: string
          description: 'The router''s address, which may lie outside the subnet, or "none". Default: the first usable address, and "none" for /31, /32, /127 and /128.'
        ranges:
          type: array
          items:
            type: string
          description: 'Where automatic allocation may choose, each "a", "a-b" or a CIDR. Default: everywhere. Exact requests may go outside them.'
        exclude:
          type: array
          items:
            type: string
          description: Addresses that nobody gets, each "a", "a-b" or a CIDR.
        strategy:
          type: string
          description: 'How a free address is chosen: "next" (the default) goes on after the last one given and wraps, so a released address is reused last; "lowest" packs them; "random" scatters them; "eui64" derives one from the holder''s MAC, in a /64.'
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        inheritedLabels:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/InheritedLabel'
          description: 'Output only. In a get or a list: the labels that it has from its network and its blocks, by key.'
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        space:
          type: string
          description: Output only. The space that it lies in.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        block:
          type: string
          description: The block that it lies in. Name it to carve from it; with cidr it is optional.
        prefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'In place of cidr: on creation, carve a prefix of this length from block (default: the block''s defaultPrefixLength); in an update, grow or shrink to this length.'
        policy:
          type: string
          description: The name of a policy whose exclusions apply too.
        network:
          type: string
          description: The name of the network that it is part of.
        priority:
          type: integer
          format: int32
          description: A network tries its subnets from the lowest priority up, then oldest first. Default 0.
        hostSelector:
          type: object
          additionalProperties:
            type: string
          description: 'It serves only the hosts that have all of these labels. Default: every host.'
        draining:
          type: boolean
          description: It keeps its holders and takes no new ones.
        useFirstAndLast:
          type: boolean
          description: Its first and last addresses are usable too, as on a routed subnet.
        options:
          $ref: '#/components/schemas/SubnetOptions'
          description: What its holders need to configure an interface.
        assignedTo:
          type: string
          description: 'In the public space: the one tenant that it belongs to. Only a cluster admin sets this.'
        shared:
          type: boolean
          description: 'In the public space: every tenant may use it. Only a cluster admin sets this.'
        cooldown:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'How long a released or expired address rests before anyone but its last holder gets it. Default: not at all.'
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
        driver:
          type: string
          description: 'The driver that decides its addresses. Default: the built-in allocator. Only a cluster admin sets this.'
        delegatedTo:
          type: string
          description: Output only. The client that it was handed to through DriverService. It gives out nothing here.
        vlan:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'Its VLAN, from 1 to 4094. On a network, it shows that one''s. Default: none, or the lowest free one of vlanPool.'
        vlanPool:
          type: string
          description: 'The pool that its VLAN is from. Default: the one that vlan lies in, if any.'
        vni:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'Its VNI, from 1 to 16777215. On a network, it shows that one''s. Default: none, or the lowest free one of vniPool.'
        vniPool:
          type: string
          description: 'The pool that its VNI is from. Default: the one that vni lies in, if any.'
        grown:
          type: boolean
          description: Its network's growth rule made it, and gives it back when it stays empty. Set it to false to keep the subnet.
        reported:
          $ref: '#/components/schemas/ReportedPrefix'
          description: 'Output only. In a get or a list: what the region that it is delegated to has last said of it.'
        gatewayAssumed:
          type: boolean
          description: Output only. An import made it without being told the gateway. A later import may give another without update.
    ReportedPrefix:
      type: object
      description: ReportedPrefix is a region's account of a prefix that it was given, or of a subnet in one. Counts are decimal strings.
      properties:
        cidr:
          type: string
          description: The prefix.
        kind:
          type: string
          description: '"subnet", or "block" for a prefix of a block.'
        name:
          type: string
          description: What the region calls it.
        description:
          type: string
          description: The first 256 bytes of its description.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Its labels, unless they take more than 1 KiB.
        used:
          type: string
          description: The addresses in it that are held or cooling.
        free:
          type: string
          description: The addresses that its subnets can still give.
        uncarved:
          type: string
          description: The addresses in it that lie in no subnet.
        reportTime:
          type: string
          format: date-time
          description: Output only. When the region last vouched for this, by the clock of the cluster that it told.
    SubnetOptions:
      type: object
      description: SubnetOptions is handed to every holder with its address.
      properties:
        dnsServers:
          type: array
          items:
            type: string
          description: Addresses of DNS servers.
        searchDomains:
          type: array
          items:
            type: string
          description: DNS search domains.
        ntpServers:
          type: array
          items:
            type: string
          description: Addresses of NTP servers.
        mtu:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The link''s MTU in bytes. Default: none is handed out.'
        routes:
          type: array
          items:
            $ref: '#/components/schemas/Route'
          description: Static routes, besides the default one through the gateway.
        bootServer:
          type: string
          description: The address or name of the network boot server.
        bootFile:
          type: string
          description: The file or URL to boot.
        dhcpDynamic:
          type: boolean
          description: DHCP gives a dynamic lease here to a machine that has no allocation or reservation.
        dhcpLeaseTime:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'How long a DHCP lease lasts. Default: the DHCP server''s own setting.'
    Route:
      type: object
      description: Route is a static route.
      properties:
        destination:
          type: string
          description: A CIDR.
        via:
          type: string
          description: The next hop; empty if the destination is on the link.
    Usage:
      type: object
      description: Usage counts each usable address of a subnet once, as the first of used, cooling, reserved and free that fits. Counts are decimal strings, since they outgrow 64 bits.
      properties:
        total:
          type: string
          description: All usable addresses.
        used:
          type: string
          description: Held by someone.
        cooling:
          type: string
          description: Resting after a release.
        reserved:
          type: string
          description: The gateway, excluded, outside the ranges, or pinned by a reservation.
        free:
          type: string
          description: Open to automatic allocation.
    CreateSubnetRequest:
      type: object
      description: CreateSubnetRequest describes a new subnet.
      properties:
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: 'Required: it needs a name, and a cidr or a block.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    CreateSubnetResponse:
      type: object
      description: CreateSubnetResponse has the subnet with its defaults filled in.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: The subnet, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    UpdateSubnetRequest:
      type: object
      description: UpdateSubnetRequest changes a subnet.
      properties:
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: 'Required: its name, which may also be its present CIDR, says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdateSubnetResponse:
      type: object
      description: UpdateSubnetResponse has the subnet as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: The subnet as it now is.
    GetSubnetRequest:
      type: object
      description: GetSubnetRequest names one subnet.
      properties:
        name:
          type: string
          description: 'Required: the subnet''s name or CIDR.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetSubnetResponse:
      type: object
      description: GetSubnetResponse has a subnet and how full it is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: The subnet.
        usage:
          $ref: '#/components/schemas/Usage'
          description: Its addresses, counted.
    ListSubnetsRequest:
      type: object
      description: ListSubnetsRequest asks for a page of a space's subnets.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have or inherit all of these labels.
        network:
          type: string
          description: Only those of this network.
        block:
          type: string
          description: Only those in this block, at any depth.
        contains:
          type: string
          description: Only the one that contains this address or CIDR.
        within:
          type: string
          description: Only those inside this CIDR.
        ownLabels:
          type: boolean
          description: Match labels against stored labels only, not inherited ones.
        direct:
          type: boolean
          description: 'With block: only those that lie in none of its child blocks.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListSubnetsResponse:
      type: object
      description: ListSubnetsResponse is a page of subnets in address order, IPv4 first.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnets:
          type: array
          items:
            $ref: '#/components/schemas/Subnet'
          description: The subnets on this page.
        usage:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Usage'
          description: The usage of each subnet on this page, by its name.
        nextPageToken:
          type: string
          description: Empty on the last page.
    DeleteSubnetRequest:
      type: object
      description: DeleteSubnetRequest names a subnet that has no holders.
      properties:
        name:
          type: string
          description: 'Required: the subnet''s name or CIDR.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the subnet''s revision is this one. Default: no condition.'
        revoke:
          type: boolean
          description: Take it back although it is delegated. Its client is not told, so do this only when that client is gone for good.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteSubnetResponse:
      type: object
      description: DeleteSubnetResponse has the subnet as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: The subnet as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    MapSubnetRequest:
      type: object
      description: MapSubnetRequest asks where in a subnet its addresses are used.
      properties:
        name:
          type: string
          description: 'Required: the subnet''s name or CIDR.'
        within:
          type: string
          description: 'Map only this CIDR in it. Default: the whole subnet.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    MapSubnetResponse:
      type: object
      description: MapSubnetResponse divides the area into 256 equal cells, or into single addresses if it has fewer.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        cells:
          type: array
          items:
            $ref: '#/components/schemas/MapCell'
          description: In address order.
    MapCell:
      type: object
      description: MapCell is one part of a subnet. Its total is zero if it has no usable address.
      properties:
        cidr:
          type: string
          description: The part.
        usage:
          $ref: '#/components/schemas/Usage'
          description: Its addresses, counted.
    Allocation:
      type: object
      description: Allocation is an address and its holder.
      properties:
        address:
          type: string
          description: In canonical form, without a prefix length.
        subnet:
          type: string
          description: The name of the subnet that it lies in.
        cidr:
          type: string
          description: That subnet's prefix.
        gateway:
          type: string
          description: That subnet's gateway; empty if it has none.
        owner:
          type: string
          description: Who holds it.
        interface:
          type: string
          description: Which of the owner's interfaces holds it.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'The revision of its last change. It serves as a fencing token: a later holder of the same address always has a higher one.'
        mac:
          type: string
          description: Lower case, with colons.
        hostname:
          type: string
          description: The holder's DNS name.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        inheritedLabels:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/InheritedLabel'
          description: 'Output only. In a lookup, or a list with inheritLabels: the labels that it has from its subnet, network and blocks, by key.'
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        tenant:
          type: string
          description: The holder's tenant.
        space:
          type: string
          description: The space that it lies in.
        createTime:
          type: string
          format: date-time
          description: When the holding began.
        network:
          type: string
          description: Its subnet's network, if any.
        host:
          type: string
          description: The host that it was allocated for, if any.
        options:
          $ref: '#/components/schemas/SubnetOptions'
          description: Its subnet's options, if any.
        expireTime:
          type: string
          format: date-time
          description: When its lease ends unless it is renewed, by the leader's clock at the last renewal. An outage postpones it. Unset if it is permanent.
        floating:
          type: boolean
          description: It can be attached to a fixed address.
        fixedAddress:
          type: string
          description: The fixed address that it is attached to, if any; of several, the first.
        fixedSpace:
          type: string
          description: The space of that fixed address.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
        ttl:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: Input only. In an update, it makes the allocation a lease that ends this long from now.
        allowGateway:
          type: boolean
          description: Its holder is a router, so it may be the gateway of a subnet.
        handover:
          $ref: '#/components/schemas/Handover'
          description: Output only. Set while a machine that had it before its mac was changed may still use it. Until then, a DHCP server must give the new MAC no lease.
        leaving:
          type: boolean
          description: Output only. It is being renumbered, and ends when that is finished.
        replacedBy:
          type: string
          description: 'Output only. While it is leaving: the address that takes its place.'
        replaces:
          type: string
          description: 'Output only. During a renumbering: the leaving address whose place it takes.'
        members:
          type: array
          items:
            $ref: '#/components/schemas/Sharer'
          description: Who shares it, in order, as the routers of a VRRP group do. Its owner alone holds it.
        moreTargets:
          type: array
          items:
            $ref: '#/components/schemas/FixedTarget'
          description: The fixed addresses that it is attached to besides fixedAddress, in the order of attaching.
    Sharer:
      type: object
      description: Sharer is a member of a shared address, in the holder's tenant.
      properties:
        owner:
          type: string
          description: 'Required: who uses the address.'
        interface:
          type: string
          description: 'On which of its interfaces. Default: the unnamed one.'
    FixedTarget:
      type: object
      description: FixedTarget is a fixed address that a floating one is attached to.
      properties:
        address:
          type: string
          description: The fixed address.
        space:
          type: string
          description: Its space.
    Handover:
      type: object
      description: Handover is the wait for a machine to stop using an address that now has another MAC.
      properties:
        mac:
          type: string
          description: That machine's MAC; empty if the allocation had none.
        endTime:
          type: string
          format: date-time
          description: When its inUseFor ends, by the leader's clock. An outage postpones it.
    AllocateRequest:
      type: object
      description: AllocateRequest asks that an owner's interface hold addresses.
      properties:
        owner:
          type: string
          description: 'Required: who will hold them, such as a machine''s or a port''s id.'
        subnet:
          type: string
          description: The name or CIDR of the subnet to take from. Give it, network or address.
        interface:
          type: string
          description: 'Tells apart several holdings of one owner in one space. Default: the unnamed one, "".'
        address:
          type: string
          description: 'Ask for exactly this address. Default: the subnet''s strategy chooses.'
        count:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many addresses of each family, all or none. Default 1; at most 1024.
        mac:
          type: string
          description: The interface's MAC address, in any usual spelling.
        macPool:
          type: string
          description: 'Give the interface the lowest free MAC of this pool, or check that mac is one of it. Default: none.'
        hostname:
          type: string
          description: The holder's DNS name.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        allowGateway:
          type: boolean
          description: 'The holder is a router: let address be a subnet''s gateway, now or later.'
        network:
          type: string
          description: 'In place of subnet: take from this network, in each family that it has.'
        family:
          $ref: '#/components/schemas/Family'
          description: 'Take only this family from the network, beside any addresses of the other that the interface holds. Default: each that it has.'
        host:
          type: string
          description: Use only subnets that serve this host. Without it, a network passes over the subnets that have a hostSelector.
        contiguous:
          type: boolean
          description: Let the addresses of each family be consecutive.
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        ttl:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'Make it a lease that ends this long from now, from 1s to 10 years. Default: permanent. A repeat never shortens what is held, and for a lease it needs a ttl.'
        floating:
          type: boolean
          description: Make them floating addresses, which can be attached to fixed ones.
        addresses:
          type: array
          items:
            type: string
          description: Ask for exactly these addresses, of any subnets, all or none; at most 2048. It takes the place of subnet, network, address, count and family.
        inUseFor:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'The holder''s machine may use the addresses for this long whatever becomes of them, as under a DHCP lease. One that is released or expires sooner rests until then, for all but a request with the same MAC. Default: no such time.'
        add:
          type: boolean
          description: 'With addresses: add them to what the interface holds, and leave the rest alone. The reply has only them. Default: an interface that holds others is refused.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the addresses that it repeats have this revision; if it adds a family, all that the interface holds. Default: no condition.'
        members:
          type: array
          items:
            $ref: '#/components/schemas/Sharer'
          description: Who shares the addresses, as with VRRP or anycast; at most 256. The owner, their group, alone holds them.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    AllocateResponse:
      type: object
      description: AllocateResponse has what the owner's interface now holds, of the families that the request is for.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocations:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: In address order.
        created:
          type: boolean
          description: False if it held them already. A lease may have been extended then, but nothing else was changed, not even labels.
        notApplied:
          type: array
          items:
            type: string
          description: The fields of a repeat that differ from what is there, and were not applied. An update can change mac, hostname, labels, members, ttl and allowGateway; host and contiguous need a new allocation.
    ReleaseRequest:
      type: object
      description: ReleaseRequest gives addresses back.
      properties:
        owner:
          type: string
          description: 'Required, except with force or endCooling: the holder. Alone, it releases all that the owner holds in the space. Of an address that the owner only shares, it takes that member away.'
        interface:
          type: string
          description: Release only what this interface holds. Given as "", it means the unnamed interface; left out, every interface.
        address:
          type: string
          description: Release only this address.
        force:
          type: boolean
          description: Release address whoever in the tenant holds it, in place of naming the owner.
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless everything to be released has this revision. Default: no condition.'
        quarantine:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'Keep what is released from everyone, its last holder too, for this long or for the subnet''s cooldown, whichever is longer. Default: only the cooldown applies.'
        endCooling:
          type: boolean
          description: Release nothing, but end the cooldown or quarantine of address now. For whoever may edit its subnet.
        unused:
          type: boolean
          description: The machine has let go of the addresses, so an earlier inUseFor no longer counts.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    ReleaseResponse:
      type: object
      description: ReleaseResponse has what was freed, which may be nothing.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        released:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: As they last were.
        coolingEnded:
          type: boolean
          description: 'With endCooling: the address was cooling down or in quarantine until now.'
        moreReleased:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: An owner with more than one write takes is released in steps. This counts the addresses of the later steps, which `released` leaves out.
        left:
          type: array
          items:
            type: string
          description: The shared addresses that the owner was a member of, and has left. They stay held.
        moreLeft:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: As moreReleased, for `left`.
    RenewRequest:
      type: object
      description: RenewRequest extends leases.
      properties:
        owner:
          type: string
          description: 'Required: the holder.'
        interface:
          type: string
          description: Renew only what this interface holds. Given as "", it means the unnamed interface; left out, every interface.
        address:
          type: string
          description: Renew only this address.
        ttl:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'Let each lease last at least this long from now. Default: its last ttl.'
        inUseFor:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: The holder's machine may use the addresses for this long whatever becomes of them, as under a DHCP lease. One that is released or expires sooner rests until then, for all but a request with the same MAC. With this and no ttl, no lease is extended.
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless everything to be renewed has this revision. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    RenewResponse:
      type: object
      description: RenewResponse has what is held.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocations:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: In address order.
    UpdateAllocationRequest:
      type: object
      description: UpdateAllocationRequest changes what describes a holder, or its lease.
      properties:
        allocation:
          $ref: '#/components/schemas/Allocation'
          description: 'Required: its address selects one allocation, which must be the owner''s if that is given too. Without an address, owner and interface select all that they hold.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'Which of labels, description, hostname, mac, members, ttl and allowGateway to change; one that is listed but left out is cleared. Clearing ttl makes a lease permanent. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless everything selected has this revision. Default: no condition.'
        unused:
          type: boolean
          description: The machine has let go of the addresses, so an earlier inUseFor no longer counts, and a new mac need not wait for it.
        addMembers:
          type: array
          items:
            $ref: '#/components/schemas/Sharer'
          description: Members to add, beside those that it has.
        removeMembers:
          type: array
          items:
            $ref: '#/components/schemas/Sharer'
          description: Members to take away, before any are added. One without an interface stands for all of that owner's.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdateAllocationResponse:
      type: object
      description: UpdateAllocationResponse has what was selected, as it is now.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocations:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: What was selected.
    LookupRequest:
      type: object
      description: LookupRequest asks who holds an address.
      properties:
        address:
          type: string
          description: 'Required: the address, without a prefix length.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the allocation has this revision. In a transaction, that guards the other steps. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    LookupResponse:
      type: object
      description: LookupResponse has the holder. If there is none, the call fails with not_found.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocation:
          $ref: '#/components/schemas/Allocation'
          description: The address and its holder.
        floating:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: The floating addresses that are attached to it, from any space.
    ListAllocationsRequest:
      type: object
      description: ListAllocationsRequest asks for a page of the allocations that pass every filter given.
      properties:
        subnet:
          type: string
          description: Only those in this subnet, by name or CIDR.
        owner:
          type: string
          description: Only those that this owner holds, or shares as a member.
        mac:
          type: string
          description: Only those with this MAC address.
        hostname:
          type: string
          description: Only those with this hostname, in any case.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        within:
          type: string
          description: Only those inside this CIDR.
        network:
          type: string
          description: Only those on this network.
        host:
          type: string
          description: Only those allocated for this host.
        allTenants:
          type: boolean
          description: Include other tenants' allocations. For cluster admins, in the public space.
        floating:
          type: boolean
          description: Only floating addresses.
        inheritLabels:
          type: boolean
          description: 'Match labels against inherited labels too, and fill in inheritedLabels. Leave it unset in a program that frees what it lists: anyone who labels a subnet or a block would widen that list.'
        block:
          type: string
          description: Only those in this block, at any depth.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListAllocationsResponse:
      type: object
      description: ListAllocationsResponse is a page of allocations in address order, IPv4 first.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocations:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: The allocations on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    Token:
      type: object
      description: Token is one of allot's own credentials, without its secret.
      properties:
        name:
          type: string
          description: Unique in its tenant.
        tenant:
          type: string
          description: The tenant that it acts as.
        role:
          $ref: '#/components/schemas/Role'
          description: What it may do.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        expireTime:
          type: string
          format: date-time
          description: Unset if it never expires.
        createTime:
          type: string
          format: date-time
          description: Unset for "setup", the first admin token, which the nodes have from their configuration.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision of its last change.
        changedBy:
          type: string
          description: Who made it or, in the reply to that call, revoked it.
        suspended:
          type: boolean
          description: It is refused until ResumeTokens, since a restore or a recovery may have lost its revocation.
        scope:
          $ref: '#/components/schemas/Scope'
          description: Unset if it holds in the whole tenant.
    Scope:
      type: object
      description: Scope narrows a credential to a part of its tenant. The kinds narrow each other, and the up to 64 values of one kind add up.
      properties:
        spaces:
          type: array
          items:
            type: string
          description: 'Only these spaces. Default: "default" beside subnets, networks or blocks, and else all.'
        subnets:
          type: array
          items:
            type: string
          description: Only these subnets, by name or CIDR.
        networks:
          type: array
          items:
            type: string
          description: Only the subnets on these networks.
        blocks:
          type: array
          items:
            type: string
          description: Only what lies in these blocks.
        ownerPrefixes:
          type: array
          items:
            type: string
          description: Only the owners that begin with one of these. The plan can then only be read.
        deleted:
          type: array
          items:
            type: string
          description: Output only. Those of the names whose records are gone, such as "subnet web". They grant nothing.
        region:
          type: string
          description: Output only. The region whose token it is. It can only take, report and return that region's prefixes.
    GetIdentityRequest:
      type: object
      description: GetIdentityRequest has no parameters.
      properties: {}
    GetIdentityResponse:
      type: object
      description: GetIdentityResponse describes the caller.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subject:
          type: string
          description: What records and logs call it.
        tenant:
          type: string
          description: Its own tenant.
        role:
          $ref: '#/components/schemas/Role'
          description: What it may do.
        expireTime:
          type: string
          format: date-time
          description: When its credential ends; unset for never.
        scope:
          $ref: '#/components/schemas/Scope'
          description: Unset if its credential holds in the whole tenant.
    CreateTokenRequest:
      type: object
      description: CreateTokenRequest describes a new token of the tenant.
      properties:
        name:
          type: string
          description: 'Required: unique in the tenant.'
        role:
          $ref: '#/components/schemas/Role'
          description: 'Required: at most the caller''s own.'
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        ttl:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'How long it lasts. Default: until it is revoked.'
        secret:
          type: string
          description: '"allot_" and 32 to 128 random letters, digits, ''-'' or ''_''. Default: the server draws one, which is lost if the reply is. The Go client draws its own.'
        scope:
          $ref: '#/components/schemas/Scope'
          description: 'What it is narrowed to. The records must exist. Not for a cluster admin''s token. Default: the whole tenant.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreateTokenResponse:
      type: object
      description: CreateTokenResponse has the token.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        token:
          $ref: '#/components/schemas/Token'
          description: The token, with its defaults filled in.
        secret:
          type: string
          description: What to send as the bearer. It is empty in the repeat of a request that gave none.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    ListTokensRequest:
      type: object
      description: ListTokensRequest asks for a page of the tenant's tokens.
      properties:
        allTenants:
          type: boolean
          description: Include other tenants' tokens. For cluster admins.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListTokensResponse:
      type: object
      description: ListTokensResponse is a page of tokens, by tenant and then name.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        tokens:
          type: array
          items:
            $ref: '#/components/schemas/Token'
          description: The tokens on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    RevokeTokenRequest:
      type: object
      description: RevokeTokenRequest names a token of the tenant.
      properties:
        name:
          type: string
          description: 'Required: the token''s name.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    RevokeTokenResponse:
      type: object
      description: RevokeTokenResponse has the token as it was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        token:
          $ref: '#/components/schemas/Token'
          description: The token as it last was.
        revoked:
          type: boolean
          description: False if the tenant has no token of that name. Nothing else but the header is set then.
    ResumeTokensRequest:
      type: object
      description: ResumeTokensRequest has either name or all.
      properties:
        name:
          type: string
          description: Resume the tenant's token of this name.
        all:
          type: boolean
          description: Resume all of the tenant's tokens; or every tenant's, for a cluster admin who names none.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    ResumeTokensResponse:
      type: object
      description: ResumeTokensResponse counts the tokens.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        resumed:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many were suspended until now.
    Block:
      type: object
      description: Block is prefixes of one family that subnets and child blocks are carved from. Whatever lies inside it belongs to it, whichever was made first.
      properties:
        name:
          type: string
          description: 'Required: unique among the blocks of its space.'
        cidrs:
          type: array
          items:
            type: string
          description: Its prefixes. Adjacent ones are merged.
        parent:
          type: string
          description: The block that it lies in. Name it to carve from it; with cidrs it is optional.
        prefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'Input only. In place of cidrs: carve a prefix of this length from parent. Default: the parent''s defaultPrefixLength.'
        minPrefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The shortest prefix, and so the largest, that may be made in it. Default: no limit.'
        defaultPrefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The length that is carved when a request gives none. Default: none, so a request must give one.'
        maxPrefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The longest prefix that may be made in it. Default: no limit.'
        tenantQuota:
          type: string
          description: 'In the public space: how many addresses each tenant may carve from it, in decimal. Default: no limit.'
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        inheritedLabels:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/InheritedLabel'
          description: 'Output only. In a get or a list: the labels that it has from the blocks around it, by key.'
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        space:
          type: string
          description: Output only. The space that it lies in.
        assignedTo:
          type: string
          description: 'In the public space: the one tenant that it belongs to. Only a cluster admin sets this.'
        shared:
          type: boolean
          description: 'In the public space: every tenant may use it. Only a cluster admin sets this.'
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
        driver:
          type: string
          description: 'The driver that decides what is carved from it. Addresses in those subnets are still allocated here. Only a cluster admin sets this. Default: allot itself.'
        growth:
          $ref: '#/components/schemas/BlockGrowth'
          description: 'How it gets prefixes from its parent by itself. Default: it does not.'
        grownCidrs:
          type: array
          items:
            type: string
          description: Output only. The parts of cidrs that it has grown, each as it was carved. Only these go back.
    BlockGrowth:
      type: object
      description: BlockGrowth is the rule by which a block gets prefixes from its parent, and gives them back.
      properties:
        growFrom:
          type: string
          description: The block to carve from, which must be its parent. Clearing it ends the rule.
        growBy:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The length of each new prefix. A request for more gets what it needs. Default: the parent''s defaultPrefixLength.'
        keepFree:
          type: string
          description: 'Grow ahead of need when fewer addresses are left to carve: a number, or as many as a length such as /20 has. Default: grow only when a request finds no room.'
        growMax:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The most prefixes to grow. Default: 1024, which is the limit.'
        shrinkAfter:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'How long a grown prefix stays empty before it goes back. Default: 15 minutes.'
    BlockUsage:
      type: object
      description: BlockUsage counts a block's addresses, as decimal strings.
      properties:
        total:
          type: string
          description: All of its addresses.
        carved:
          type: string
          description: In subnets and child blocks.
        free:
          type: string
          description: Left to carve.
    CreateBlockRequest:
      type: object
      description: CreateBlockRequest describes a new block.
      properties:
        block:
          $ref: '#/components/schemas/Block'
          description: 'Required: it needs a name, and cidrs or a parent.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    CreateBlockResponse:
      type: object
      description: CreateBlockResponse has the new block.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        block:
          $ref: '#/components/schemas/Block'
          description: The block, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    GetBlockRequest:
      type: object
      description: GetBlockRequest names one block.
      properties:
        name:
          type: string
          description: 'Required: the block''s name.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetBlockResponse:
      type: object
      description: GetBlockResponse has the block.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        block:
          $ref: '#/components/schemas/Block'
          description: The block.
        usage:
          $ref: '#/components/schemas/BlockUsage'
          description: Its addresses, counted.
    ListBlocksRequest:
      type: object
      description: ListBlocksRequest asks for a page of blocks.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have or inherit all of these labels.
        parent:
          type: string
          description: Only the children of this block.
        contains:
          type: string
          description: Only those that contain this address or CIDR.
        ownLabels:
          type: boolean
          description: Match labels against stored labels only, not inherited ones.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListBlocksResponse:
      type: object
      description: ListBlocksResponse is a page of blocks in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        blocks:
          type: array
          items:
            $ref: '#/components/schemas/Block'
          description: The blocks on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
        usage:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/BlockUsage'
          description: The usage of each block on this page, by its name.
    UpdateBlockRequest:
      type: object
      description: UpdateBlockRequest changes a block.
      properties:
        block:
          $ref: '#/components/schemas/Block'
          description: 'Required: its name says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        addCidrs:
          type: array
          items:
            type: string
          description: Prefixes to add.
        removeCidrs:
          type: array
          items:
            type: string
          description: Prefixes to take out. Nothing may lie in them.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdateBlockResponse:
      type: object
      description: UpdateBlockResponse has the block as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        block:
          $ref: '#/components/schemas/Block'
          description: The block as it now is.
    DeleteBlockRequest:
      type: object
      description: DeleteBlockRequest names the block to remove.
      properties:
        name:
          type: string
          description: 'Required: the block''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        keepContents:
          type: boolean
          description: 'Leave its blocks and subnets where they are, in its parent. Not where a driver carves, nor for a tenant in the public space. Default: a block that has any is refused.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteBlockResponse:
      type: object
      description: DeleteBlockResponse has the block as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        block:
          $ref: '#/components/schemas/Block'
          description: The block as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    ListFreePrefixesRequest:
      type: object
      description: ListFreePrefixesRequest asks for a page of a block's free space.
      properties:
        block:
          type: string
          description: 'Required: the block''s name.'
        prefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'List every free prefix of this length. Default: the largest free pieces.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListFreePrefixesResponse:
      type: object
      description: ListFreePrefixesResponse is a page of free prefixes in address order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        cidrs:
          type: array
          items:
            type: string
          description: The prefixes on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
        count:
          type: string
          description: 'In decimal: how many prefixes of prefixLength are free in all, or without it, how many addresses.'
    Claim:
      type: object
      description: Claim is a request for addresses whose host was not known when it was made.
      properties:
        owner:
          type: string
          description: Who holds its addresses, or will.
        interface:
          type: string
          description: Which of the owner's interfaces it is for.
        network:
          type: string
          description: The network that its addresses come from.
        state:
          $ref: '#/components/schemas/ClaimState'
          description: Whether it has its addresses.
        host:
          type: string
          description: The host that it is bound to.
        allocations:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: What it holds, in address order; nothing while it is pending.
        family:
          $ref: '#/components/schemas/Family'
          description: The one family that it asks for, if it does not want all that the network has.
        count:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many addresses of each family it asks for.
        mac:
          type: string
          description: 'The interface''s MAC address: lower case, with colons.'
        hostname:
          type: string
          description: The holder's DNS name.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        tenant:
          type: string
          description: The owner's tenant.
        space:
          type: string
          description: The space that it lies in.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: When it was made.
        expireTime:
          type: string
          format: date-time
          description: When it is dropped unless it is bound. Unset once it is.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
    CreateClaimRequest:
      type: object
      description: CreateClaimRequest asks for addresses on a network, for a host to be named later.
      properties:
        owner:
          type: string
          description: 'Required: who will hold them.'
        interface:
          type: string
          description: 'Tells apart several holdings of one owner in one space. Default: the unnamed one, "".'
        network:
          type: string
          description: 'Required: the network to take from, in each family that it has.'
        family:
          $ref: '#/components/schemas/Family'
          description: 'Take only this family from the network. Default: each that it has.'
        count:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many addresses of each family. Default 1; at most 1024.
        mac:
          type: string
          description: The interface's MAC address, in any usual spelling.
        macPool:
          type: string
          description: 'Give the interface the lowest free MAC of this pool, or check that mac is one of it. Default: none.'
        hostname:
          type: string
          description: The holder's DNS name.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own, which its allocations get too.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        ttl:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'Make its allocations leases of this length, counted from the binding. Default: permanent.'
        bindWithin:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'Drop the claim if it is not bound within this time. Default: 10 minutes.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreateClaimResponse:
      type: object
      description: CreateClaimResponse has the claim.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        claim:
          $ref: '#/components/schemas/Claim'
          description: The claim, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
        notApplied:
          type: array
          items:
            type: string
          description: The fields of a repeat that differ from what is there, and were not applied.
    BindClaimRequest:
      type: object
      description: BindClaimRequest names a claim's host.
      properties:
        owner:
          type: string
          description: 'Required: the claim''s owner.'
        interface:
          type: string
          description: 'The claim''s interface. Default: the unnamed one, "".'
        host:
          type: string
          description: 'Required: the host that the owner runs on.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the claim''s revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    BindClaimResponse:
      type: object
      description: BindClaimResponse has the claim with its allocations.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        claim:
          $ref: '#/components/schemas/Claim'
          description: The claim as it now is.
    GetClaimRequest:
      type: object
      description: GetClaimRequest asks for one claim.
      properties:
        owner:
          type: string
          description: 'Required: the claim''s owner.'
        interface:
          type: string
          description: 'The claim''s interface. Default: the unnamed one, "".'
        wait:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'If it is pending, wait up to this long for it to be bound; at most 20s. When the time is up, the answer is the pending claim. Default: answer at once.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetClaimResponse:
      type: object
      description: GetClaimResponse has the claim. One that has expired is not_found.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        claim:
          $ref: '#/components/schemas/Claim'
          description: The claim.
    ListClaimsRequest:
      type: object
      description: ListClaimsRequest asks for a page of the claims that pass every filter given.
      properties:
        owner:
          type: string
          description: Only those of this owner.
        network:
          type: string
          description: Only those on this network.
        state:
          $ref: '#/components/schemas/ClaimState'
          description: Only those in this state.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListClaimsResponse:
      type: object
      description: ListClaimsResponse is a page of claims, by owner and then interface.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        claims:
          type: array
          items:
            $ref: '#/components/schemas/Claim'
          description: The claims on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    DeleteClaimRequest:
      type: object
      description: DeleteClaimRequest withdraws a claim, and releases what it holds.
      properties:
        owner:
          type: string
          description: 'Required: the claim''s owner.'
        interface:
          type: string
          description: 'The claim''s interface. Default: the unnamed one, "".'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the claim has this revision. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteClaimResponse:
      type: object
      description: DeleteClaimResponse has the claim as it was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        claim:
          $ref: '#/components/schemas/Claim'
          description: The claim as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    Driver:
      type: object
      description: Driver is another IPAM, which decides for the blocks and subnets that name it. Drivers are cluster-wide, and only cluster admins see them.
      properties:
        name:
          type: string
          description: 'Required: unique among drivers.'
        urls:
          type: array
          items:
            type: string
          description: 'Required: where its DriverService is, tried in turn. Each is a base URL or host:port, which means https if ca is set and http if not.'
        token:
          type: string
          description: 'Input only. The bearer token to send. Default: none.'
        hasToken:
          type: boolean
          description: Output only. It has a token.
        ca:
          type: string
          description: 'PEM certificates of the authorities to trust. Default: the system''s.'
        insecure:
          type: boolean
          description: Allow plain http to hosts other than loopback.
        client:
          type: string
          description: 'What this cluster calls itself there. No two clusters may share one, and it cannot be changed. Default: the cluster''s id and the driver''s name.'
        remoteTenant:
          type: string
          description: 'The tenant to name in each call. It cannot be changed. Default: none.'
        remoteSpace:
          type: string
          description: 'The space to name in each call. It cannot be changed. Default: none.'
        timeout:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'How long a request waits for it, from 100ms to 20s. Default: 4s.'
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
        joined:
          type: boolean
          description: Output only. This cluster has joined it as a region, and so reports to it and syncs with it by itself.
    DriverUsage:
      type: object
      description: DriverUsage counts the cluster's business with a driver.
      properties:
        held:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: Addresses and subnets that it has granted.
        pending:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: Requests that wait for its answer.
        releasing:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: Releases that it has not confirmed yet.
        refused:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: Answers that were refused since the last repair. Only the latest 32 are kept.
    CreateDriverRequest:
      type: object
      description: CreateDriverRequest describes a new driver.
      properties:
        driver:
          $ref: '#/components/schemas/Driver'
          description: 'Required: it needs a name and urls.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreateDriverResponse:
      type: object
      description: CreateDriverResponse has the new driver.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        driver:
          $ref: '#/components/schemas/Driver'
          description: The driver, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    GetDriverRequest:
      type: object
      description: GetDriverRequest names one driver.
      properties:
        name:
          type: string
          description: 'Required: the driver''s name.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetDriverResponse:
      type: object
      description: GetDriverResponse has the driver.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        driver:
          $ref: '#/components/schemas/Driver'
          description: The driver.
        usage:
          $ref: '#/components/schemas/DriverUsage'
          description: What it has granted, and what waits for it.
    ListDriversRequest:
      type: object
      description: ListDriversRequest asks for a page of drivers.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListDriversResponse:
      type: object
      description: ListDriversResponse is a page of drivers in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        drivers:
          type: array
          items:
            $ref: '#/components/schemas/Driver'
          description: The drivers on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    UpdateDriverRequest:
      type: object
      description: UpdateDriverRequest changes the driver that driver.name names.
      properties:
        driver:
          $ref: '#/components/schemas/Driver'
          description: 'Required: its name says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdateDriverResponse:
      type: object
      description: UpdateDriverResponse has the driver as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        driver:
          $ref: '#/components/schemas/Driver'
          description: The driver as it now is.
    DeleteDriverRequest:
      type: object
      description: DeleteDriverRequest names a driver that no block or subnet names. Releases that it has not confirmed are given up.
      properties:
        name:
          type: string
          description: 'Required: the driver''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteDriverResponse:
      type: object
      description: DeleteDriverResponse has the driver as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        driver:
          $ref: '#/components/schemas/Driver'
          description: The driver as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    SyncDriverRequest:
      type: object
      description: SyncDriverRequest compares the cluster's records with a driver's. It is safe beside traffic.
      properties:
        name:
          type: string
          description: 'Required: the driver''s name.'
        repair:
          type: boolean
          description: Mend what can be mended. It never takes an address from its holder.
    SyncDriverResponse:
      type: object
      description: SyncDriverResponse has where the two disagree.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        drift:
          type: array
          items:
            $ref: '#/components/schemas/Drift'
          description: At most 1000.
        more:
          type: boolean
          description: There is more than one call takes.
        agreed:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: On how many addresses and subnets they agree.
        confirmed:
          type: boolean
          description: The driver is a restored cluster that waited for this one to sync, and has been told that it has.
    Drift:
      type: object
      description: Drift is one disagreement.
      properties:
        kind:
          $ref: '#/components/schemas/DriftKind'
          description: How the two disagree.
        resource:
          type: string
          description: An address, or a subnet's CIDR.
        key:
          type: string
          description: The idempotency key, if there is one.
        detail:
          type: string
          description: What is wrong, or why the repair failed.
        repaired:
          type: boolean
          description: This call mended it.
    ConfirmGrantsRequest:
      type: object
      description: ConfirmGrantsRequest says that all that a client has in use is among its grants.
      properties:
        client:
          type: string
          description: 'Required: whose grants were compared.'
        awaitedSync:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Required: the awaitedSync of the listing that they were compared with.'
        tenant:
          type: string
          description: The driver's remoteTenant.
        space:
          type: string
          description: The driver's remoteSpace.
    ConfirmGrantsResponse:
      type: object
      description: ConfirmGrantsResponse says that the cluster no longer waits for the client.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
    AttachFloatingRequest:
      type: object
      description: AttachFloatingRequest points a floating address at a fixed one.
      properties:
        address:
          type: string
          description: 'Required: the floating address, which lies in space.'
        fixedAddress:
          type: string
          description: 'Required: an address that the tenant holds, and that is not floating itself.'
        fixedSpace:
          type: string
          description: 'The space of the fixed address. Default: the tenant''s "default".'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the floating address has this revision. Required to move one that is attached elsewhere. Default: no condition.'
        add:
          type: boolean
          description: 'Attach it to this fixed address too, of at most 16. Default: a move replaces all that it is attached to.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    AttachFloatingResponse:
      type: object
      description: AttachFloatingResponse has the floating address.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocation:
          $ref: '#/components/schemas/Allocation'
          description: The floating address as it now is.
    DetachFloatingRequest:
      type: object
      description: DetachFloatingRequest points a floating address at nothing, or at one fixed address less.
      properties:
        address:
          type: string
          description: 'Required: the floating address.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless it has this revision. Default: no condition.'
        fixedAddress:
          type: string
          description: 'Detach it only from this fixed address. Default: from all.'
        fixedSpace:
          type: string
          description: 'The space of that fixed address. Default: the tenant''s "default".'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DetachFloatingResponse:
      type: object
      description: DetachFloatingResponse has the floating address, which is still held.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocation:
          $ref: '#/components/schemas/Allocation'
          description: The floating address as it now is.
    TransferAddressesRequest:
      type: object
      description: TransferAddressesRequest hands addresses to another holder. They keep their leases, labels and descriptions.
      properties:
        address:
          type: string
          description: 'Only this address. Default: all that the owner has in the space, with its reservations and claims.'
        owner:
          type: string
          description: 'Required: the present holder.'
        interface:
          type: string
          description: Only what this interface has. Given as "", it means the unnamed interface; left out, every interface.
        toOwner:
          type: string
          description: 'The new holder. Default: the same owner.'
        toInterface:
          type: string
          description: 'The new holder''s interface. Default: the one of the same name.'
        toTenant:
          type: string
          description: 'For a cluster admin, in the public space: the new holder''s tenant. Default: the same tenant.'
        mac:
          type: string
          description: 'The new holder''s MAC address, or "" for none. Default: the same, unless the old interface goes on using that.'
        hostname:
          type: string
          description: 'The new holder''s DNS name, or "" for none. Default: the same.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless every allocation to be handed over has this revision. Default: no condition.'
        add:
          type: boolean
          description: Let the new holder's interface have them beside others of their family, which is otherwise refused.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    TransferAddressesResponse:
      type: object
      description: TransferAddressesResponse has what has changed hands.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocations:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: With their new holder, in address order.
        transferred:
          type: boolean
          description: False if the new holder had the address already. Nothing was changed then.
        otherCount:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many reservations, claims and memberships of shared addresses went along.
    RenumberRequest:
      type: object
      description: RenumberRequest begins, finishes or aborts the move of holders to another subnet. It needs owner, from or both.
      properties:
        owner:
          type: string
          description: 'Only this owner. Default: every holder of the tenant in from, which needs a tenant admin.'
        interface:
          type: string
          description: Only this interface of the owner. Given as "", it means the unnamed interface; left out, every interface.
        from:
          type: string
          description: 'The name or CIDR of the subnet to leave. Default: the one in which the owner has addresses of the family of to.'
        to:
          type: string
          description: The name or CIDR of the subnet to move to. Required, except with finish or abort.
        keepOffset:
          type: boolean
          description: Give each the address that lies as far into the new subnet as its old one does into the old.
        finish:
          type: boolean
          description: Release the old addresses. Their floating addresses and reservations go to the new ones. With from and to, so do the reservations that nobody holds.
        abort:
          type: boolean
          description: Release the new addresses, and keep the old ones.
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'With owner: refuse with aborted unless each old address has this revision. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    RenumberResponse:
      type: object
      description: RenumberResponse says which address takes the place of which.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        replacements:
          type: array
          items:
            $ref: '#/components/schemas/Replacement'
          description: 'The first of those that are under way now, or that the call has finished or aborted, by old address: up to 4096.'
        count:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: How many there are in all.
        skipped:
          type: array
          items:
            $ref: '#/components/schemas/SkippedAddress'
          description: 'The first of the addresses that it has left alone: up to 100.'
        skippedCount:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: How many of those there are in all.
    Replacement:
      type: object
      description: Replacement is an old address and the new one.
      properties:
        from:
          type: string
          description: The address that is left.
        to:
          type: string
          description: The address that takes its place.
        owner:
          type: string
          description: Who holds both. Empty for a reservation by MAC.
        interface:
          type: string
          description: Which of the owner's interfaces does.
    SkippedAddress:
      type: object
      description: SkippedAddress is an address that a write for many holders has left alone.
      properties:
        address:
          type: string
          description: The address.
        owner:
          type: string
          description: Who holds or reserves it.
        interface:
          type: string
          description: Which of the owner's interfaces does.
        reason:
          type: string
          description: 'The cause, for programs: the reason of an error.'
        message:
          type: string
          description: The cause and the way out, for people.
    AddFamilyRequest:
      type: object
      description: AddFamilyRequest gives each of the tenant's holders on a network the family that it lacks.
      properties:
        network:
          type: string
          description: 'Required: the network''s name.'
        family:
          $ref: '#/components/schemas/Family'
          description: 'Add only this family. Default: whichever of the network''s a holder lacks.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    AddFamilyResponse:
      type: object
      description: AddFamilyResponse says what was added.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        allocations:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: 'The first of the new addresses, without their subnets'' options: up to 4096.'
        count:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: How many there are in all.
        skipped:
          type: array
          items:
            $ref: '#/components/schemas/SkippedAddress'
          description: 'The first of the holders that could get none, each by an address that it has: up to 100.'
        skippedCount:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: How many of those there are in all.
    Host:
      type: object
      description: Host is a machine. Hosts are cluster-wide, and only cluster admins write them.
      properties:
        name:
          type: string
          description: 'Required: unique among hosts.'
        labels:
          type: object
          additionalProperties:
            type: string
          description: What subnets' hostSelectors match, such as its rack.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
    PutHostRequest:
      type: object
      description: PutHostRequest describes a host in full.
      properties:
        host:
          $ref: '#/components/schemas/Host'
          description: 'Required: its name, and all the labels that it is to have. A put that only sets or clears the description leaves the labels alone, and one without a description leaves that alone.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        clearDescription:
          type: boolean
          description: Remove its description.
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    PutHostResponse:
      type: object
      description: PutHostResponse has the host as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        host:
          $ref: '#/components/schemas/Host'
          description: The host as it now is.
    GetHostRequest:
      type: object
      description: GetHostRequest names one host.
      properties:
        name:
          type: string
          description: 'Required: the host''s name.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetHostResponse:
      type: object
      description: GetHostResponse has the host.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        host:
          $ref: '#/components/schemas/Host'
          description: The host.
    ListHostsRequest:
      type: object
      description: ListHostsRequest asks for a page of hosts.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListHostsResponse:
      type: object
      description: ListHostsResponse is a page of hosts in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        hosts:
          type: array
          items:
            $ref: '#/components/schemas/Host'
          description: The hosts on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    DeleteHostRequest:
      type: object
      description: DeleteHostRequest names the host to remove.
      properties:
        name:
          type: string
          description: 'Required: the host''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteHostResponse:
      type: object
      description: DeleteHostResponse has the host as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        host:
          $ref: '#/components/schemas/Host'
          description: The host as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    Network:
      type: object
      description: Network is an L2 segment or a routed group. Subnets join it through their own network field.
      properties:
        name:
          type: string
          description: 'Required: unique among the networks of its space.'
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        space:
          type: string
          description: Output only. The space that it lies in.
        assignedTo:
          type: string
          description: 'In the public space: the one tenant that it belongs to. Only a cluster admin sets this.'
        shared:
          type: boolean
          description: 'In the public space: every tenant may use it. Only a cluster admin sets this.'
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
        vlan:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'Its VLAN, from 1 to 4094. Default: none, or the lowest free one of vlanPool.'
        vlanPool:
          type: string
          description: 'The pool that its VLAN is from. Default: the one that vlan lies in, if any.'
        vni:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'Its VNI, from 1 to 16777215. Default: none, or the lowest free one of vniPool.'
        vniPool:
          type: string
          description: 'The pool that its VNI is from. Default: the one that vni lies in, if any.'
        ipv4Growth:
          $ref: '#/components/schemas/NetworkGrowth'
          description: 'How it gets IPv4 subnets by itself. Default: it does not.'
        ipv6Growth:
          $ref: '#/components/schemas/NetworkGrowth'
          description: 'How it gets IPv6 subnets by itself. Default: it does not.'
    NetworkGrowth:
      type: object
      description: NetworkGrowth is the rule by which a network gets subnets of one family, and gives them back.
      properties:
        growFrom:
          type: string
          description: The block to carve subnets from. Clearing it ends the rule.
        growBy:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The prefix length of each new subnet. Default: the block''s defaultPrefixLength.'
        keepFree:
          type: string
          description: 'Grow ahead of need when fewer addresses are free: a number, or as many as a length such as /24 has. Default: grow only when a request finds no room.'
        growMax:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The most subnets to grow, for each host if it grows per host. Default: no limit.'
        shrinkAfter:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'How long a grown subnet stays empty before it goes back. Default: 15 minutes.'
        growPerHost:
          type: boolean
          description: Give each host subnets of its own, when it first needs an address.
        growLabels:
          type: object
          additionalProperties:
            type: string
          description: The labels of each new subnet.
        growPolicy:
          type: string
          description: The policy of each new subnet.
        growStrategy:
          type: string
          description: 'The strategy of each new subnet. Default: next.'
        growCooldown:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'The cooldown of each new subnet. Default: none.'
        growWithoutGateway:
          type: boolean
          description: Leave each new subnet without a gateway.
        options:
          $ref: '#/components/schemas/SubnetOptions'
          description: The options of each new subnet.
    CreateNetworkRequest:
      type: object
      description: CreateNetworkRequest describes a new network.
      properties:
        network:
          $ref: '#/components/schemas/Network'
          description: 'Required: it needs a name.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreateNetworkResponse:
      type: object
      description: CreateNetworkResponse has the new network.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        network:
          $ref: '#/components/schemas/Network'
          description: The network, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    GetNetworkRequest:
      type: object
      description: GetNetworkRequest names one network.
      properties:
        name:
          type: string
          description: 'Required: the network''s name.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetNetworkResponse:
      type: object
      description: GetNetworkResponse has the network.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        network:
          $ref: '#/components/schemas/Network'
          description: The network.
    ListNetworksRequest:
      type: object
      description: ListNetworksRequest asks for a page of networks.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListNetworksResponse:
      type: object
      description: ListNetworksResponse is a page of networks in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        networks:
          type: array
          items:
            $ref: '#/components/schemas/Network'
          description: The networks on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    UpdateNetworkRequest:
      type: object
      description: UpdateNetworkRequest changes a network.
      properties:
        network:
          $ref: '#/components/schemas/Network'
          description: 'Required: its name says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdateNetworkResponse:
      type: object
      description: UpdateNetworkResponse has the network as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        network:
          $ref: '#/components/schemas/Network'
          description: The network as it now is.
    DeleteNetworkRequest:
      type: object
      description: DeleteNetworkRequest names the network to remove.
      properties:
        name:
          type: string
          description: 'Required: the network''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteNetworkResponse:
      type: object
      description: DeleteNetworkResponse has the network as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        network:
          $ref: '#/components/schemas/Network'
          description: The network as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    Policy:
      type: object
      description: Policy is a reusable set of exclusions, relative to whichever subnet names it.
      properties:
        name:
          type: string
          description: 'Required: unique among the policies of its space.'
        offsets:
          type: array
          items:
            type: string
          description: Excluded offsets, each "a" or "a..b". 0 is the subnet's first address and -1 its last, so "-3..-2" is two addresses. What falls outside a subnet is ignored.
        lastOctets:
          type: array
          items:
            type: integer
            format: int64
            minimum: 0
            maximum: 4294967295
          description: Exclude every address whose last byte has one of these values.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        space:
          type: string
          description: Output only. The space that it lies in.
        assignedTo:
          type: string
          description: 'In the public space: the one tenant that it belongs to. Only a cluster admin sets this.'
        shared:
          type: boolean
          description: 'In the public space: every tenant may use it. Only a cluster admin sets this.'
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
    CreatePolicyRequest:
      type: object
      description: CreatePolicyRequest describes a new policy.
      properties:
        policy:
          $ref: '#/components/schemas/Policy'
          description: 'Required: it needs a name.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreatePolicyResponse:
      type: object
      description: CreatePolicyResponse has the new policy.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        policy:
          $ref: '#/components/schemas/Policy'
          description: The policy, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    GetPolicyRequest:
      type: object
      description: GetPolicyRequest names one policy.
      properties:
        name:
          type: string
          description: 'Required: the policy''s name.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetPolicyResponse:
      type: object
      description: GetPolicyResponse has the policy.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        policy:
          $ref: '#/components/schemas/Policy'
          description: The policy.
    ListPoliciesRequest:
      type: object
      description: ListPoliciesRequest asks for a page of policies.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListPoliciesResponse:
      type: object
      description: ListPoliciesResponse is a page of policies in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        policies:
          type: array
          items:
            $ref: '#/components/schemas/Policy'
          description: The policies on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    UpdatePolicyRequest:
      type: object
      description: UpdatePolicyRequest changes a policy.
      properties:
        policy:
          $ref: '#/components/schemas/Policy'
          description: 'Required: its name says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdatePolicyResponse:
      type: object
      description: UpdatePolicyResponse has the policy as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        policy:
          $ref: '#/components/schemas/Policy'
          description: The policy as it now is.
    DeletePolicyRequest:
      type: object
      description: DeletePolicyRequest names the policy to remove.
      properties:
        name:
          type: string
          description: 'Required: the policy''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeletePolicyResponse:
      type: object
      description: DeletePolicyResponse has the policy as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        policy:
          $ref: '#/components/schemas/Policy'
          description: The policy as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    Pool:
      type: object
      description: Pool is a set of VLANs, VNIs or MACs, each of which has at most one holder in it. The VLAN and VNI pools of a space may overlap, as those of two sites do. Its MAC pools may not.
      properties:
        name:
          type: string
          description: 'Required: unique among the pools of its space.'
        kind:
          type: string
          description: 'Required: "vlan", "vni" or "mac".'
        ranges:
          type: array
          items:
            type: string
          description: 'Its numbers, each "a" or "a-b": "100-199", or "02:00:5e:00:00:00-02:00:5e:00:ff:ff".'
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        space:
          type: string
          description: Output only. The space that it lies in.
        assignedTo:
          type: string
          description: 'In the public space: the one tenant that it belongs to. Only a cluster admin sets this.'
        shared:
          type: boolean
          description: 'In the public space: every tenant may use it. Only a cluster admin sets this.'
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
    PoolUsage:
      type: object
      description: PoolUsage counts a pool's numbers.
      properties:
        total:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: All of them.
        used:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Those that a record has.
        free:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The others.
    NumberHolder:
      type: object
      description: NumberHolder says who has a number of a pool.
      properties:
        number:
          type: string
          description: The VLAN, VNI or MAC.
        kind:
          type: string
          description: '"network", "subnet", "allocation", "claim" or "reservation". Empty, as is all below, if the caller may not see it.'
        name:
          type: string
          description: The name of a network or a subnet, or the address of an allocation or a reservation.
        owner:
          type: string
          description: The owner that has a MAC.
        interface:
          type: string
          description: That owner's interface.
    CreatePoolRequest:
      type: object
      description: CreatePoolRequest describes a new pool.
      properties:
        pool:
          $ref: '#/components/schemas/Pool'
          description: 'Required: it needs a name, a kind and ranges.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreatePoolResponse:
      type: object
      description: CreatePoolResponse has the new pool.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        pool:
          $ref: '#/components/schemas/Pool'
          description: The pool, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    GetPoolRequest:
      type: object
      description: GetPoolRequest names one pool.
      properties:
        name:
          type: string
          description: 'Required: the pool''s name.'
        number:
          type: string
          description: 'Also say who has this VLAN, VNI or MAC. Default: none.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetPoolResponse:
      type: object
      description: GetPoolResponse has the pool.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        pool:
          $ref: '#/components/schemas/Pool'
          description: The pool.
        usage:
          $ref: '#/components/schemas/PoolUsage'
          description: How full it is.
        holder:
          $ref: '#/components/schemas/NumberHolder'
          description: Who has the number that was asked for. Not set if that is free.
    ListPoolsRequest:
      type: object
      description: ListPoolsRequest asks for a page of pools.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListPoolsResponse:
      type: object
      description: ListPoolsResponse is a page of pools in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        pools:
          type: array
          items:
            $ref: '#/components/schemas/Pool'
          description: The pools on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
        usage:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/PoolUsage'
          description: How full each is, by its name.
    UpdatePoolRequest:
      type: object
      description: UpdatePoolRequest changes a pool.
      properties:
        pool:
          $ref: '#/components/schemas/Pool'
          description: 'Required: its name says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdatePoolResponse:
      type: object
      description: UpdatePoolResponse has the pool as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        pool:
          $ref: '#/components/schemas/Pool'
          description: The pool as it now is.
    DeletePoolRequest:
      type: object
      description: DeletePoolRequest names the pool to remove.
      properties:
        name:
          type: string
          description: 'Required: the pool''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeletePoolResponse:
      type: object
      description: DeletePoolResponse has the pool as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        pool:
          $ref: '#/components/schemas/Pool'
          description: The pool as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    Reservation:
      type: object
      description: 'Reservation pins an address to one client: an owner''s interface, or a MAC. Or it keeps a range for an owner, or from everybody.'
      properties:
        address:
          type: string
          description: 'An address, or a range within one subnet: a-b or a CIDR. Default: the next free one of subnet.'
        subnet:
          type: string
          description: The subnet that it lies in, by name or CIDR. Needed only without address.
        owner:
          type: string
          description: The owner that it is kept for. With neither this nor mac, nobody gets it.
        interface:
          type: string
          description: 'That owner''s interface. Default: the unnamed one, ""; for a range, all of them.'
        mac:
          type: string
          description: 'In place of owner: it is kept for whoever in the tenant allocates with this MAC. Not for a range.'
        hostname:
          type: string
          description: The hostname that its allocation gets, if the request gives none. Not for a range.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        inheritedLabels:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/InheritedLabel'
          description: 'Output only. In a get, or a list with inheritLabels: the labels that it has from its subnet, network and blocks, by key.'
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        tenant:
          type: string
          description: Output only. The tenant that it is kept for.
        space:
          type: string
          description: Output only. The space that it lies in.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
    CreateReservationRequest:
      type: object
      description: CreateReservationRequest pins an address that is free, or that the client holds. A range may contain any that are held, which stay.
      properties:
        reservation:
          $ref: '#/components/schemas/Reservation'
          description: 'Required: it needs an address, or a subnet and an owner or a mac.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreateReservationResponse:
      type: object
      description: CreateReservationResponse has the reservation.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        reservation:
          $ref: '#/components/schemas/Reservation'
          description: The reservation, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
        notApplied:
          type: array
          items:
            type: string
          description: The fields of a repeat that differ from what is there, and were not applied.
    GetReservationRequest:
      type: object
      description: GetReservationRequest asks whom an address is pinned to.
      properties:
        address:
          type: string
          description: 'Required: a reserved range, or any reserved address.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetReservationResponse:
      type: object
      description: GetReservationResponse has the reservation.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        reservation:
          $ref: '#/components/schemas/Reservation'
          description: The reservation.
    ListReservationsRequest:
      type: object
      description: ListReservationsRequest asks for a page of the reservations that pass every filter given.
      properties:
        subnet:
          type: string
          description: Only those in this subnet, by name or CIDR.
        network:
          type: string
          description: Only those on this network.
        owner:
          type: string
          description: Only those for this owner.
        mac:
          type: string
          description: Only those for this MAC address.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        inheritLabels:
          type: boolean
          description: 'Match labels against inherited labels too, and fill in inheritedLabels. Leave it unset in a program that frees what it lists: anyone who labels a subnet or a block would widen that list.'
        block:
          type: string
          description: Only those in this block, at any depth.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListReservationsResponse:
      type: object
      description: ListReservationsResponse is a page of reservations in address order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        reservations:
          type: array
          items:
            $ref: '#/components/schemas/Reservation'
          description: The reservations on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    DeleteReservationRequest:
      type: object
      description: DeleteReservationRequest unpins an address. Whoever holds it keeps it.
      properties:
        address:
          type: string
          description: 'Required: the pinned address, or the whole range.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the reservation has this revision. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteReservationResponse:
      type: object
      description: DeleteReservationResponse has the reservation as it was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        reservation:
          $ref: '#/components/schemas/Reservation'
          description: The reservation as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    Space:
      type: object
      description: Space is where addresses are unique, like a VRF. Each tenant has a private "default" and may make more. "public" is one space common to all tenants.
      properties:
        name:
          type: string
          description: 'Required: unique among the spaces of its tenant.'
        tenant:
          type: string
          description: Output only. Whose it is; empty for the public space.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
    CreateSpaceRequest:
      type: object
      description: CreateSpaceRequest describes a new space.
      properties:
        name:
          type: string
          description: 'Required: unique among the spaces of the tenant, and neither "default" nor "public".'
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreateSpaceResponse:
      type: object
      description: CreateSpaceResponse has the new space.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        space:
          $ref: '#/components/schemas/Space'
          description: The space, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    GetSpaceRequest:
      type: object
      description: GetSpaceRequest names one space.
      properties:
        name:
          type: string
          description: 'Required: the space''s name.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetSpaceResponse:
      type: object
      description: GetSpaceResponse has the space.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        space:
          $ref: '#/components/schemas/Space'
          description: The space.
    ListSpacesRequest:
      type: object
      description: ListSpacesRequest asks for a page of spaces.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListSpacesResponse:
      type: object
      description: ListSpacesResponse is a page of spaces in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        spaces:
          type: array
          items:
            $ref: '#/components/schemas/Space'
          description: The spaces on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    UpdateSpaceRequest:
      type: object
      description: UpdateSpaceRequest changes a space.
      properties:
        space:
          $ref: '#/components/schemas/Space'
          description: 'Required: its name says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdateSpaceResponse:
      type: object
      description: UpdateSpaceResponse has the space as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        space:
          $ref: '#/components/schemas/Space'
          description: The space as it now is.
    DeleteSpaceRequest:
      type: object
      description: DeleteSpaceRequest names the space to remove.
      properties:
        name:
          type: string
          description: 'Required: the space''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteSpaceResponse:
      type: object
      description: DeleteSpaceResponse has the space as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        space:
          $ref: '#/components/schemas/Space'
          description: The space as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    RenameRequest:
      type: object
      description: RenameRequest gives a record another name.
      properties:
        kind:
          type: string
          description: 'Required: "subnet", "block", "network", "policy", "pool" or "space"; or, for a cluster admin, "host" or "driver".'
        name:
          type: string
          description: 'Required: its present name, or a subnet''s CIDR.'
        newName:
          type: string
          description: 'Required: a name that is free.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    RenameResponse:
      type: object
      description: RenameResponse has the record under its new name. It has one of `subnet`, `block`, `network`, `policy`, `space`, `host`, `driver`, `pool`.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: The subnet as it now is.
        block:
          $ref: '#/components/schemas/Block'
          description: The block as it now is.
        network:
          $ref: '#/components/schemas/Network'
          description: The network as it now is.
        policy:
          $ref: '#/components/schemas/Policy'
          description: The policy as it now is.
        space:
          $ref: '#/components/schemas/Space'
          description: The space as it now is.
        host:
          $ref: '#/components/schemas/Host'
          description: The host as it now is.
        driver:
          $ref: '#/components/schemas/Driver'
          description: The driver as it now is.
        pool:
          $ref: '#/components/schemas/Pool'
          description: The pool as it now is.
    SplitSubnetRequest:
      type: object
      description: SplitSubnetRequest cuts a subnet into equal parts.
      properties:
        name:
          type: string
          description: 'Required: the subnet''s name or CIDR.'
        prefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'Required: the length of the parts, of which there may be at most 256.'
        names:
          type: array
          items:
            type: string
          description: 'A name for each part, in address order. Default: the first keeps the name, and the others get NAME-2, NAME-3 and so on.'
        gateways:
          type: array
          items:
            type: string
          description: 'Gateways, each for the part that it lies in; or "none" for all. Default: the part that has the gateway keeps it, and the others get theirs at the same distance from their start or their end.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the subnet''s revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    SplitSubnetResponse:
      type: object
      description: SplitSubnetResponse has the parts.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnets:
          type: array
          items:
            $ref: '#/components/schemas/Subnet'
          description: In address order, each with its gateway.
    MergeSubnetsRequest:
      type: object
      description: MergeSubnetsRequest makes one subnet of neighbours. A setting in which they differ must be chosen, by subnet or by settingsFrom.
      properties:
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: 'The settings to choose. Its name is that of the result. Default: the name and the gateway of the first in names.'
        names:
          type: array
          items:
            type: string
          description: 'Required: the names or CIDRs of 2 to 256 subnets, which together form one prefix.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields that subnet chooses; one that is listed but left out is cleared. Default: those that are set.'
        settingsFrom:
          type: string
          description: 'One of names, whose settings hold wherever they differ and subnet does not choose. Default: refuse then.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the highest of their revisions is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    MergeSubnetsResponse:
      type: object
      description: MergeSubnetsResponse has the result.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: The merged subnet.
        reservedGateways:
          type: array
          items:
            type: string
          description: The addresses that were gateways, and are now reserved.
    MoveSubnetRequest:
      type: object
      description: MoveSubnetRequest puts a subnet elsewhere in the plan. Its addresses stay what they are.
      properties:
        name:
          type: string
          description: 'Required: the subnet''s name or CIDR.'
        toNetwork:
          type: string
          description: 'The network to join, or "" for none. Default: its own; in another space, the one of that name.'
        toBlock:
          type: string
          description: 'The block to lie directly in, or "" for none. The blocks that it leaves give up its prefix. Default: where its prefix lies.'
        toSpace:
          type: string
          description: 'The space to move to, with its holders. Default: its own.'
        extend:
          type: boolean
          description: Let toBlock gain the prefix, if that lies outside it.
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the subnet''s revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    MoveSubnetResponse:
      type: object
      description: MoveSubnetResponse has the subnet in its new place.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: The subnet as it now is.
    MoveBlockRequest:
      type: object
      description: MoveBlockRequest puts a block elsewhere in the plan, with all that lies in it.
      properties:
        name:
          type: string
          description: 'Required: the block''s name.'
        toParent:
          type: string
          description: 'The block to lie directly in, or "" for none. The blocks that it leaves give up its prefixes. Default: where those lie.'
        toSpace:
          type: string
          description: 'The space to move to, with its blocks, subnets and holders. Default: its own.'
        extend:
          type: boolean
          description: Let toParent gain the prefixes, if those lie outside it.
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the block''s revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    MoveBlockResponse:
      type: object
      description: MoveBlockResponse has the block in its new place.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        block:
          $ref: '#/components/schemas/Block'
          description: The block as it now is.
    Tenant:
      type: object
      description: Tenant is whom spaces and allocations belong to. One comes into being with the first thing that is created for it; only cluster admins write it directly.
      properties:
        name:
          type: string
          description: 'Required: unique among tenants.'
        maxAddresses:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'The most addresses that it may hold, in all spaces together. Default: no limit.'
        maxPublicAddresses:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'The most addresses that it may hold in the public space. Default: no limit.'
        blockQuotas:
          type: object
          additionalProperties:
            type: string
          description: How much it may carve from a public block, by the block's name, in place of the block's own tenantQuota. Each is a number of addresses in decimal.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        addresses:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The addresses that it holds.
        publicAddresses:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. Those of them in the public space.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
        restingAddresses:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The addresses that it has given up and that still rest. They count toward its quotas.
        stateBytes:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The memory that its records take on every node, as the budget counts it.
    CreateTenantRequest:
      type: object
      description: CreateTenantRequest describes a new tenant.
      properties:
        tenant:
          $ref: '#/components/schemas/Tenant'
          description: 'Required: it needs a name.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreateTenantResponse:
      type: object
      description: CreateTenantResponse has the new tenant.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        tenant:
          $ref: '#/components/schemas/Tenant'
          description: The tenant, with its defaults filled in.
        created:
          type: boolean
          description: False if it was there already. Nothing was changed then.
    GetTenantRequest:
      type: object
      description: GetTenantRequest names one tenant.
      properties:
        name:
          type: string
          description: 'Required: the tenant''s name.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetTenantResponse:
      type: object
      description: GetTenantResponse has the tenant.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        tenant:
          $ref: '#/components/schemas/Tenant'
          description: The tenant.
    ListTenantsRequest:
      type: object
      description: ListTenantsRequest asks for a page of tenants.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListTenantsResponse:
      type: object
      description: ListTenantsResponse is a page of tenants in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        tenants:
          type: array
          items:
            $ref: '#/components/schemas/Tenant'
          description: The tenants on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    UpdateTenantRequest:
      type: object
      description: UpdateTenantRequest changes a tenant.
      properties:
        tenant:
          $ref: '#/components/schemas/Tenant'
          description: 'Required: its name says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdateTenantResponse:
      type: object
      description: UpdateTenantResponse has the tenant as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        tenant:
          $ref: '#/components/schemas/Tenant'
          description: The tenant as it now is.
    DeleteTenantRequest:
      type: object
      description: DeleteTenantRequest names the tenant to remove.
      properties:
        name:
          type: string
          description: 'Required: the tenant''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteTenantResponse:
      type: object
      description: DeleteTenantResponse has the tenant as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        tenant:
          $ref: '#/components/schemas/Tenant'
          description: The tenant as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    EndCoolingRequest:
      type: object
      description: EndCoolingRequest frees all that a tenant has left resting.
      properties:
        name:
          type: string
          description: 'Required: the tenant''s name. It need not exist any more.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    EndCoolingResponse:
      type: object
      description: EndCoolingResponse says how much was freed.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        ended:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: How many addresses stopped resting.
    BatchRequest:
      type: object
      description: BatchRequest carries independent operations, which cost far less together than apart. Its writes are applied in order, and its lookups after them.
      properties:
        operations:
          type: array
          items:
            $ref: '#/components/schemas/Operation'
          description: At most 1024, which together may ask for at most 16384 addresses.
        skipDriverWaits:
          type: boolean
          description: 'Do not let a slow driver hold up the others: an operation that waits for one ends in DRIVER_PENDING, and a repeat with its requestId gets the outcome.'
        tenant:
          type: string
          description: 'The tenant of the operations that name none. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space of the operations that name none. Default: the tenant''s "default".'
        comment:
          type: string
          description: 'The comment of the operations that have none. Default: none.'
    Operation:
      type: object
      description: Operation is the request of one call, which cannot be a dry run by itself. A batch takes the first four kinds; give each of its writes a requestId, so that it is safe to send again. A transaction takes all kinds, and its own requestId stands for theirs. It has one of `allocate`, `release`, `renew`, `lookup`, `updateAllocation`, `attachFloating`, `detachFloating`, `createClaim`, `bindClaim`, `deleteClaim`, `createReservation`, `deleteReservation`, `createSubnet`, `updateSubnet`, `deleteSubnet`, `createBlock`, `updateBlock`, `deleteBlock`, `createNetwork`, `updateNetwork`, `deleteNetwork`, `createPolicy`, `updatePolicy`, `deletePolicy`, `createPool`, `updatePool`, `deletePool`, `createSpace`, `updateSpace`, `deleteSpace`, `createTenant`, `updateTenant`, `deleteTenant`, `putHost`, `deleteHost`, `createDriver`, `updateDriver`, `deleteDriver`, `rename`, `splitSubnet`, `mergeSubnets`, `moveSubnet`, `moveBlock`, `transferAddresses`, `renumber`, `addFamily`.
      properties:
        allocate:
          $ref: '#/components/schemas/AllocateRequest'
          description: A call of Allocate.
        release:
          $ref: '#/components/schemas/ReleaseRequest'
          description: A call of Release.
        renew:
          $ref: '#/components/schemas/RenewRequest'
          description: A call of Renew.
        lookup:
          $ref: '#/components/schemas/LookupRequest'
          description: A call of Lookup.
        updateAllocation:
          $ref: '#/components/schemas/UpdateAllocationRequest'
          description: A call of UpdateAllocation, in a transaction.
        attachFloating:
          $ref: '#/components/schemas/AttachFloatingRequest'
          description: A call of AttachFloating, in a transaction.
        detachFloating:
          $ref: '#/components/schemas/DetachFloatingRequest'
          description: A call of DetachFloating, in a transaction.
        createClaim:
          $ref: '#/components/schemas/CreateClaimRequest'
          description: A call of CreateClaim, in a transaction.
        bindClaim:
          $ref: '#/components/schemas/BindClaimRequest'
          description: A call of BindClaim, in a transaction.
        deleteClaim:
          $ref: '#/components/schemas/DeleteClaimRequest'
          description: A call of DeleteClaim, in a transaction.
        createReservation:
          $ref: '#/components/schemas/CreateReservationRequest'
          description: A call of CreateReservation, in a transaction.
        deleteReservation:
          $ref: '#/components/schemas/DeleteReservationRequest'
          description: A call of DeleteReservation, in a transaction.
        createSubnet:
          $ref: '#/components/schemas/CreateSubnetRequest'
          description: A call of CreateSubnet, in a transaction.
        updateSubnet:
          $ref: '#/components/schemas/UpdateSubnetRequest'
          description: A call of UpdateSubnet, in a transaction.
        deleteSubnet:
          $ref: '#/components/schemas/DeleteSubnetRequest'
          description: A call of DeleteSubnet, in a transaction.
        createBlock:
          $ref: '#/components/schemas/CreateBlockRequest'
          description: A call of CreateBlock, in a transaction.
        updateBlock:
          $ref: '#/components/schemas/UpdateBlockRequest'
          description: A call of UpdateBlock, in a transaction.
        deleteBlock:
          $ref: '#/components/schemas/DeleteBlockRequest'
          description: A call of DeleteBlock, in a transaction.
        createNetwork:
          $ref: '#/components/schemas/CreateNetworkRequest'
          description: A call of CreateNetwork, in a transaction.
        updateNetwork:
          $ref: '#/components/schemas/UpdateNetworkRequest'
          description: A call of UpdateNetwork, in a transaction.
        deleteNetwork:
          $ref: '#/components/schemas/DeleteNetworkRequest'
          description: A call of DeleteNetwork, in a transaction.
        createPolicy:
          $ref: '#/components/schemas/CreatePolicyRequest'
          description: A call of CreatePolicy, in a transaction.
        updatePolicy:
          $ref: '#/components/schemas/UpdatePolicyRequest'
          description: A call of UpdatePolicy, in a transaction.
        deletePolicy:
          $ref: '#/components/schemas/DeletePolicyRequest'
          description: A call of DeletePolicy, in a transaction.
        createPool:
          $ref: '#/components/schemas/CreatePoolRequest'
          description: A call of CreatePool, in a transaction.
        updatePool:
          $ref: '#/components/schemas/UpdatePoolRequest'
          description: A call of UpdatePool, in a transaction.
        deletePool:
          $ref: '#/components/schemas/DeletePoolRequest'
          description: A call of DeletePool, in a transaction.
        createSpace:
          $ref: '#/components/schemas/CreateSpaceRequest'
          description: A call of CreateSpace, in a transaction.
        updateSpace:
          $ref: '#/components/schemas/UpdateSpaceRequest'
          description: A call of UpdateSpace, in a transaction.
        deleteSpace:
          $ref: '#/components/schemas/DeleteSpaceRequest'
          description: A call of DeleteSpace, in a transaction.
        createTenant:
          $ref: '#/components/schemas/CreateTenantRequest'
          description: A call of CreateTenant, in a transaction.
        updateTenant:
          $ref: '#/components/schemas/UpdateTenantRequest'
          description: A call of UpdateTenant, in a transaction.
        deleteTenant:
          $ref: '#/components/schemas/DeleteTenantRequest'
          description: A call of DeleteTenant, in a transaction.
        putHost:
          $ref: '#/components/schemas/PutHostRequest'
          description: A call of PutHost, in a transaction.
        deleteHost:
          $ref: '#/components/schemas/DeleteHostRequest'
          description: A call of DeleteHost, in a transaction.
        createDriver:
          $ref: '#/components/schemas/CreateDriverRequest'
          description: A call of CreateDriver, in a transaction.
        updateDriver:
          $ref: '#/components/schemas/UpdateDriverRequest'
          description: A call of UpdateDriver, in a transaction.
        deleteDriver:
          $ref: '#/components/schemas/DeleteDriverRequest'
          description: A call of DeleteDriver, in a transaction.
        rename:
          $ref: '#/components/schemas/RenameRequest'
          description: A call of Rename, in a transaction.
        splitSubnet:
          $ref: '#/components/schemas/SplitSubnetRequest'
          description: A call of SplitSubnet, in a transaction.
        mergeSubnets:
          $ref: '#/components/schemas/MergeSubnetsRequest'
          description: A call of MergeSubnets, in a transaction.
        moveSubnet:
          $ref: '#/components/schemas/MoveSubnetRequest'
          description: A call of MoveSubnet, in a transaction.
        moveBlock:
          $ref: '#/components/schemas/MoveBlockRequest'
          description: A call of MoveBlock, in a transaction.
        transferAddresses:
          $ref: '#/components/schemas/TransferAddressesRequest'
          description: A call of TransferAddresses, in a transaction.
        renumber:
          $ref: '#/components/schemas/RenumberRequest'
          description: A call of Renumber, in a transaction.
        addFamily:
          $ref: '#/components/schemas/AddFamilyRequest'
          description: A call of AddFamily, in a transaction.
    BatchResponse:
      type: object
      description: BatchResponse has a result for each operation, in the same order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Its revision is the highest of the results'.
        results:
          type: array
          items:
            $ref: '#/components/schemas/OperationResult'
          description: One for each operation.
    OperationResult:
      type: object
      description: OperationResult is what the call would have answered by itself, except that a response's header has only revision and stale. It has one of `allocate`, `release`, `renew`, `lookup`, `error`, `updateAllocation`, `attachFloating`, `detachFloating`, `createClaim`, `bindClaim`, `deleteClaim`, `createReservation`, `deleteReservation`, `createSubnet`, `updateSubnet`, `deleteSubnet`, `createBlock`, `updateBlock`, `deleteBlock`, `createNetwork`, `updateNetwork`, `deleteNetwork`, `createPolicy`, `updatePolicy`, `deletePolicy`, `createPool`, `updatePool`, `deletePool`, `createSpace`, `updateSpace`, `deleteSpace`, `createTenant`, `updateTenant`, `deleteTenant`, `putHost`, `deleteHost`, `createDriver`, `updateDriver`, `deleteDriver`, `rename`, `splitSubnet`, `mergeSubnets`, `moveSubnet`, `moveBlock`, `transferAddresses`, `renumber`, `addFamily`.
      properties:
        allocate:
          $ref: '#/components/schemas/AllocateResponse'
          description: The answer of Allocate.
        release:
          $ref: '#/components/schemas/ReleaseResponse'
          description: The answer of Release.
        renew:
          $ref: '#/components/schemas/RenewResponse'
          description: The answer of Renew.
        lookup:
          $ref: '#/components/schemas/LookupResponse'
          description: The answer of Lookup.
        error:
          $ref: '#/components/schemas/OperationError'
          description: The operation failed.
        updateAllocation:
          $ref: '#/components/schemas/UpdateAllocationResponse'
          description: The answer of UpdateAllocation.
        attachFloating:
          $ref: '#/components/schemas/AttachFloatingResponse'
          description: The answer of AttachFloating.
        detachFloating:
          $ref: '#/components/schemas/DetachFloatingResponse'
          description: The answer of DetachFloating.
        createClaim:
          $ref: '#/components/schemas/CreateClaimResponse'
          description: The answer of CreateClaim.
        bindClaim:
          $ref: '#/components/schemas/BindClaimResponse'
          description: The answer of BindClaim.
        deleteClaim:
          $ref: '#/components/schemas/DeleteClaimResponse'
          description: The answer of DeleteClaim.
        createReservation:
          $ref: '#/components/schemas/CreateReservationResponse'
          description: The answer of CreateReservation.
        deleteReservation:
          $ref: '#/components/schemas/DeleteReservationResponse'
          description: The answer of DeleteReservation.
        createSubnet:
          $ref: '#/components/schemas/CreateSubnetResponse'
          description: The answer of CreateSubnet.
        updateSubnet:
          $ref: '#/components/schemas/UpdateSubnetResponse'
          description: The answer of UpdateSubnet.
        deleteSubnet:
          $ref: '#/components/schemas/DeleteSubnetResponse'
          description: The answer of DeleteSubnet.
        createBlock:
          $ref: '#/components/schemas/CreateBlockResponse'
          description: The answer of CreateBlock.
        updateBlock:
          $ref: '#/components/schemas/UpdateBlockResponse'
          description: The answer of UpdateBlock.
        deleteBlock:
          $ref: '#/components/schemas/DeleteBlockResponse'
          description: The answer of DeleteBlock.
        createNetwork:
          $ref: '#/components/schemas/CreateNetworkResponse'
          description: The answer of CreateNetwork.
        updateNetwork:
          $ref: '#/components/schemas/UpdateNetworkResponse'
          description: The answer of UpdateNetwork.
        deleteNetwork:
          $ref: '#/components/schemas/DeleteNetworkResponse'
          description: The answer of DeleteNetwork.
        createPolicy:
          $ref: '#/components/schemas/CreatePolicyResponse'
          description: The answer of CreatePolicy.
        updatePolicy:
          $ref: '#/components/schemas/UpdatePolicyResponse'
          description: The answer of UpdatePolicy.
        deletePolicy:
          $ref: '#/components/schemas/DeletePolicyResponse'
          description: The answer of DeletePolicy.
        createPool:
          $ref: '#/components/schemas/CreatePoolResponse'
          description: The answer of CreatePool.
        updatePool:
          $ref: '#/components/schemas/UpdatePoolResponse'
          description: The answer of UpdatePool.
        deletePool:
          $ref: '#/components/schemas/DeletePoolResponse'
          description: The answer of DeletePool.
        createSpace:
          $ref: '#/components/schemas/CreateSpaceResponse'
          description: The answer of CreateSpace.
        updateSpace:
          $ref: '#/components/schemas/UpdateSpaceResponse'
          description: The answer of UpdateSpace.
        deleteSpace:
          $ref: '#/components/schemas/DeleteSpaceResponse'
          description: The answer of DeleteSpace.
        createTenant:
          $ref: '#/components/schemas/CreateTenantResponse'
          description: The answer of CreateTenant.
        updateTenant:
          $ref: '#/components/schemas/UpdateTenantResponse'
          description: The answer of UpdateTenant.
        deleteTenant:
          $ref: '#/components/schemas/DeleteTenantResponse'
          description: The answer of DeleteTenant.
        putHost:
          $ref: '#/components/schemas/PutHostResponse'
          description: The answer of PutHost.
        deleteHost:
          $ref: '#/components/schemas/DeleteHostResponse'
          description: The answer of DeleteHost.
        createDriver:
          $ref: '#/components/schemas/CreateDriverResponse'
          description: The answer of CreateDriver.
        updateDriver:
          $ref: '#/components/schemas/UpdateDriverResponse'
          description: The answer of UpdateDriver.
        deleteDriver:
          $ref: '#/components/schemas/DeleteDriverResponse'
          description: The answer of DeleteDriver.
        rename:
          $ref: '#/components/schemas/RenameResponse'
          description: The answer of Rename.
        splitSubnet:
          $ref: '#/components/schemas/SplitSubnetResponse'
          description: The answer of SplitSubnet.
        mergeSubnets:
          $ref: '#/components/schemas/MergeSubnetsResponse'
          description: The answer of MergeSubnets.
        moveSubnet:
          $ref: '#/components/schemas/MoveSubnetResponse'
          description: The answer of MoveSubnet.
        moveBlock:
          $ref: '#/components/schemas/MoveBlockResponse'
          description: The answer of MoveBlock.
        transferAddresses:
          $ref: '#/components/schemas/TransferAddressesResponse'
          description: The answer of TransferAddresses.
        renumber:
          $ref: '#/components/schemas/RenumberResponse'
          description: The answer of Renumber.
        addFamily:
          $ref: '#/components/schemas/AddFamilyResponse'
          description: The answer of AddFamily.
    OperationError:
      type: object
      description: OperationError is why one operation failed.
      properties:
        code:
          type: string
          description: 'As Connect spells it: "resource_exhausted".'
        message:
          type: string
          description: The thing, the cause and the way out, for people.
        detail:
          $ref: '#/components/schemas/ErrorDetail'
          description: The cause, for programs.
    TransactRequest:
      type: object
      description: TransactRequest carries operations that take effect together, under one revision, or not at all. Each sees what those before it did.
      properties:
        operations:
          type: array
          items:
            $ref: '#/components/schemas/Operation'
          description: At most 4096, which together may ask for at most 16384 addresses. None may need a driver's answer. A lookup that finds nothing refuses the transaction.
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        tenant:
          type: string
          description: 'The tenant of the operations that name none. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space of the operations that name none. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'The comment of the operations that have none. Default: none.'
    TransactResponse:
      type: object
      description: TransactResponse has a result for each operation, in the same order. If one is refused, the call fails instead.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        results:
          type: array
          items:
            $ref: '#/components/schemas/OperationResult'
          description: One for each operation. None is an error, and none has a header.
    Capacity:
      type: object
      description: Capacity says how full a subnet, one family of a network, a block, a pool or one family of a region is, or several of one kind together.
      properties:
        kind:
          type: string
          description: '"subnet", "network", "block", "pool" or "region".'
        name:
          type: string
          description: Its name. For a sum it is the label's value, and empty for what lacks the label.
        family:
          type: string
          description: '"ipv4" or "ipv6"; for a pool, "vlan", "vni" or "mac".'
        unit:
          type: string
          description: 'What is counted: "addresses", "numbers", or for an IPv6 block that is larger than one, "/64s".'
        used:
          type: string
          description: How many are held, cooling or carved, in decimal.
        free:
          type: string
          description: How many can still be chosen, in decimal.
        fullness:
          type: number
          format: double
          description: used / (used + free).
        week:
          $ref: '#/components/schemas/Growth'
          description: Its growth in the last 7 days. Absent with too little history.
        month:
          $ref: '#/components/schemas/Growth'
          description: Its growth in the last 30 days. Absent with too little history.
        fillTime:
          type: string
          format: date-time
          description: The sooner of the times at which it fills. Absent if neither week nor month has one.
        shortHistory:
          type: string
          description: 'Why month, or week too, is absent: "young", "gap" (in this node''s change log), "retention" (historyMaxAge is too short), or "reading" (the node is still reading its change log; ask again).'
        largestFree:
          type: string
          description: 'Of blocks: the largest free prefix, if there is one.'
        fits:
          type: string
          description: 'Of blocks, if the request has fits: how many such prefixes can still be carved, in decimal.'
        members:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'Of a sum: how many it adds up.'
        reportTime:
          type: string
          format: date-time
          description: 'Of a region: when it last reported.'
    Growth:
      type: object
      description: Growth is the trend of a number of days.
      properties:
        change:
          type: number
          format: double
          description: What was taken less what was given back, in the unit of its capacity.
        fillTime:
          type: string
          format: date-time
          description: When nothing is free any more at that rate. Absent if it does not grow, or not within 100 years.
    GetCapacityRequest:
      type: object
      description: GetCapacityRequest chooses what to report on.
      properties:
        kinds:
          type: array
          items:
            type: string
          description: 'Only these of subnet, network, block, pool and region. Default: all; with fits, blocks; with by, all but networks.'
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only what has all of these labels, its own or inherited.
        block:
          type: string
          description: Only this block and what lies beneath it.
        fits:
          type: string
          description: Count how many prefixes of this length, such as /24, each block still has room for.
        by:
          type: string
          description: Add up by the value of this label, each kind and family apart.
        limit:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'How many to return, the fullest first, at most 10000. Default: 100.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetCapacityResponse:
      type: object
      description: GetCapacityResponse has the fullest.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        capacities:
          type: array
          items:
            $ref: '#/components/schemas/Capacity'
          description: The fullest first. Subnets that are draining or have at most two addresses come last.
        count:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many there are, with those beyond the limit.
    Settings:
      type: object
      description: Settings hold for the whole cluster, and are replicated like any record.
      properties:
        historyMaxAge:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'How long the change log, and so the history, keeps a change. Default: 90 days.'
        historyMaxCount:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'How many of each tenant''s ended holdings the history shows; the oldest go first. Default: 100000.'
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of their last change.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
        stateBudgetMib:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'How much memory the records of all tenants may take on each node, at least 16 MiB. Default: a third of what the smallest voter has beyond 256 MiB.'
        changeLogMib:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'How much of each node''s disk the change log may take, at least 1 MiB. It never takes more than a quarter of the disk. Default: 4096.'
    GetSettingsRequest:
      type: object
      description: GetSettingsRequest asks for the settings.
      properties:
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetSettingsResponse:
      type: object
      description: GetSettingsResponse has the settings.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        settings:
          $ref: '#/components/schemas/Settings'
          description: The settings.
    UpdateSettingsRequest:
      type: object
      description: UpdateSettingsRequest changes settings. A zero for either limit turns the history off.
      properties:
        settings:
          $ref: '#/components/schemas/Settings'
          description: The new values.
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out becomes zero. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless the settings have this revision. Default: no condition.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    UpdateSettingsResponse:
      type: object
      description: UpdateSettingsResponse has the settings as they are now.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        settings:
          $ref: '#/components/schemas/Settings'
          description: The settings as they now are.
    Member:
      type: object
      description: Member is one node of the cluster.
      properties:
        name:
          type: string
          description: The --name that it was started with.
        voter:
          type: boolean
          description: It counts toward the quorum. A joiner becomes a voter once it has caught up.
        id:
          type: string
          description: Generated into its data directory, so a wiped node has a new one.
        replica:
          type: boolean
          description: It was started with --replica, and never votes.
        leader:
          type: boolean
          description: It is the leader, as far as the answering node knows.
        alive:
          type: boolean
          description: Gossip has heard from it lately.
        region:
          type: string
          description: The --region that it was started with, if any.
        version:
          type: string
          description: Its release of allot.
        apiUrl:
          type: string
          description: The URL of its API.
        raftAddress:
          type: string
          description: Where other nodes reach its Raft port.
        demoted:
          type: boolean
          description: An operator has taken its vote away.
        format:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The newest format of commands that it knows.
        reachable:
          type: boolean
          description: It answered when this node last asked, which it does twice a second.
        healthy:
          type: boolean
          description: It was reachable, caught up and not stopping.
        lag:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many log entries it was behind the member that was furthest on.
        roundTrip:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: How long its answer took. Unset for the answering node, and if it is not reachable.
        leaving:
          type: boolean
          description: It has been removed, and will be gone from the list once the others can do without its vote.
    StatusRequest:
      type: object
      description: StatusRequest says whether the node should ask the others first.
      properties:
        confirm:
          type: boolean
          description: 'Catch up with a quorum first, for up to a second (3.75 with WAN timing), and say in `confirmed` whether that worked. Default: answer at once, so that the call measures the way to this node.'
    StatusResponse:
      type: object
      description: StatusResponse describes the cluster. On a node that is in none yet, the header's clusterId is empty.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        leader:
          type: string
          description: The leader's name; empty if this node knows of none.
        members:
          type: array
          items:
            $ref: '#/components/schemas/Member'
          description: In name order.
        term:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The Raft term, which rises with every election.
        ready:
          type: boolean
          description: This node is a caught-up member.
        failuresTolerated:
          type: integer
          format: int32
          description: How many more voters may fail without the quorum being lost. Negative if this node sees no healthy quorum now.
        paused:
          type: boolean
          description: Automatic allocation is refused until Resume, after a restore or a recovery.
        format:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The format of commands in use: the newest that every member has known.'
        confirmed:
          type: boolean
          description: The request had `confirm`, and a quorum answered. The members then show the final outcome of every change of members or leader that ended before the call, in success or in `unavailable`.
        memory:
          $ref: '#/components/schemas/MemoryUse'
          description: What the state takes. Only a cluster admin is told.
        diskShort:
          type: boolean
          description: This node takes no writes that add, for want of disk space.
        restore:
          $ref: '#/components/schemas/Restore'
          description: How the cluster began, if it was restored or recovered. Only a cluster admin is told.
        replacedBy:
          type: string
          description: The id of the cluster that has replaced this one, if any. This node takes no writes then.
    Restore:
      type: object
      description: Restore describes how a cluster began that was restored or recovered.
      properties:
        createTime:
          type: string
          format: date-time
          description: When that was.
        paused:
          type: boolean
          description: Automatic allocation is refused until Resume.
        clone:
          type: boolean
          description: It is a copy, which has nothing to do with the cluster whose records it has.
        replaces:
          type: array
          items:
            type: string
          description: The ids of the clusters that it replaces, the latest last.
        awaitedRegions:
          type: array
          items:
            type: string
          description: The client names of the regions that must sync before Resume.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision of its last change.
        changedBy:
          type: string
          description: Who changed it last.
        unsyncedDrivers:
          type: array
          items:
            type: string
          description: The client names of the drivers that this cluster grows from, and must sync with before Resume.
    InitRequest:
      type: object
      description: InitRequest has no parameters.
      properties: {}
    InitResponse:
      type: object
      description: InitResponse has the new cluster's id in its header.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
    StateHashRequest:
      type: object
      description: StateHashRequest says how fresh the digested state must be.
      properties:
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the digested state must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    StateHashResponse:
      type: object
      description: StateHashResponse has one node's digest.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        hash:
          type: string
          description: SHA-256 of the records, in hexadecimal.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision that was digested.
    RemoveMemberRequest:
      type: object
      description: RemoveMemberRequest names the member to remove.
      properties:
        name:
          type: string
          description: 'Required: its name or id.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    RemoveMemberResponse:
      type: object
      description: RemoveMemberResponse has the member.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        member:
          $ref: '#/components/schemas/Member'
          description: The member as it last was.
    AdmitMemberRequest:
      type: object
      description: AdmitMemberRequest names the removed member to admit.
      properties:
        name:
          type: string
          description: 'Required: the name or id that it had.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    AdmitMemberResponse:
      type: object
      description: AdmitMemberResponse has the member.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        member:
          $ref: '#/components/schemas/Member'
          description: The member as it last was.
    DemoteMemberRequest:
      type: object
      description: DemoteMemberRequest names the member to demote.
      properties:
        name:
          type: string
          description: 'Required: its name or id.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    DemoteMemberResponse:
      type: object
      description: DemoteMemberResponse has the member.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        member:
          $ref: '#/components/schemas/Member'
          description: The member as it now is.
    PromoteMemberRequest:
      type: object
      description: PromoteMemberRequest names the member to promote.
      properties:
        name:
          type: string
          description: 'Required: its name or id.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    PromoteMemberResponse:
      type: object
      description: PromoteMemberResponse has the member.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        member:
          $ref: '#/components/schemas/Member'
          description: The member as it now is.
    TransferLeaderRequest:
      type: object
      description: TransferLeaderRequest names the next leader.
      properties:
        name:
          type: string
          description: 'A voter''s name or id. Default: any other that is caught up.'
    TransferLeaderResponse:
      type: object
      description: TransferLeaderResponse has the new leader.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        member:
          $ref: '#/components/schemas/Member'
          description: The new leader.
    VerifyRequest:
      type: object
      description: VerifyRequest has no parameters.
      properties: {}
    MemberHash:
      type: object
      description: MemberHash is one member's digest of its records.
      properties:
        name:
          type: string
          description: The member's name.
        hash:
          type: string
          description: SHA-256, in hexadecimal.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision that was digested.
        problem:
          type: string
          description: Why it gave no hash.
    VerifyResponse:
      type: object
      description: VerifyResponse has every member's digest.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        members:
          type: array
          items:
            $ref: '#/components/schemas/MemberHash'
          description: In name order.
        consistent:
          type: boolean
          description: Every member gave a hash, and all are the same.
        violations:
          type: array
          items:
            $ref: '#/components/schemas/Violation'
          description: What is stored although no request could make it today, up to 1000. An older release or an import let it in.
        moreViolations:
          type: boolean
          description: There are more violations than are listed.
    MemoryUse:
      type: object
      description: MemoryUse is the state's budget and what it takes on every node, in bytes.
      properties:
        budget:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: What the records may take. Zero until the cluster uses command format 2.
        suitedBudget:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The budget that suits the smallest voter's memory. The one in force is larger if it was set so, or if the records took more when it was first worked out.
        records:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The records of all tenants.
        history:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The history, which may take a quarter of the budget besides.
        outcomes:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Outcomes remembered for retries, which may take an eighth of the budget and what the records leave.
    Violation:
      type: object
      description: Violation is a record that breaks a rule.
      properties:
        reason:
          type: string
          description: The reason with which a request for such a record is refused.
        tenant:
          type: string
          description: The record's tenant.
        space:
          type: string
          description: The record's space.
        message:
          type: string
          description: Names the records, the rule and the way out.
    SaveSnapshotRequest:
      type: object
      description: SaveSnapshotRequest says how fresh the backup must be.
      properties:
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the backup must be. Default: linearizable, unlike most reads. Local works without a quorum.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    SaveSnapshotResponse:
      type: object
      description: SaveSnapshotResponse is the next piece of the backup file.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Its revision is that of the backup.
        data:
          type: string
          contentEncoding: base64
          description: The next bytes of the file.
    ResumeRequest:
      type: object
      description: ResumeRequest says that all that is in use has been registered again.
      properties:
        gone:
          type: array
          items:
            type: string
          description: The client names of regions that will not sync, or the names of drivers that cannot be synced with. What is known to be delegated stays so.
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    ResumeResponse:
      type: object
      description: ResumeResponse says whether there was a pause to end.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        resumed:
          type: boolean
          description: False if the cluster was not paused.
    Region:
      type: object
      description: Region is a cluster that takes its prefixes from this one.
      properties:
        name:
          type: string
          description: 'Required: unique among the regions of its space, and at most 48 bytes. It never changes.'
        blocks:
          type: array
          items:
            type: string
          description: 'Required: the blocks that it may take prefixes from.'
        urls:
          type: array
          items:
            type: string
          description: 'Where its API is, for AskRegions, tried in turn. Each is a base URL or host:port. Default: it cannot be asked.'
        ca:
          type: string
          description: 'PEM certificates of the authorities to trust there. Default: the system''s.'
        insecure:
          type: boolean
          description: Allow plain http to hosts other than loopback.
        clusterId:
          type: string
          description: The id of the cluster that has joined as this region. No other can, unless this is cleared or set to that one's id.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Keys and values of your own.
        description:
          type: string
          description: Free text of up to 4 KiB, which may have several lines.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Output only. The revision of its last change.
        createTime:
          type: string
          format: date-time
          description: Output only. When it was made.
        changedBy:
          type: string
          description: 'Output only. Who changed it last: the subject of a credential, or an IP address.'
        space:
          type: string
          description: Output only. The space that it lies in.
        assignedTo:
          type: string
          description: 'In the public space: the tenant whose quota it uses. Default: none.'
        cidrs:
          type: array
          items:
            type: string
          description: 'Output only. In a get or a list: the prefixes that it holds, merged. At most 256 are shown.'
        contactTime:
          type: string
          format: date-time
          description: 'Output only. In a get or a list: when it last reported.'
        rooms:
          type: array
          items:
            $ref: '#/components/schemas/RegionRoom'
          description: 'Output only. In a get or a list: its room in each family, as it last reported.'
    RegionRoom:
      type: object
      description: RegionRoom counts what a region has of one family, as decimal strings.
      properties:
        family:
          type: string
          description: '"ipv4" or "ipv6".'
        total:
          type: string
          description: The addresses of its prefixes.
        used:
          type: string
          description: Those that are held or cooling.
        free:
          type: string
          description: Those that its subnets can still give.
        uncarved:
          type: string
          description: Those that lie in no subnet.
        lasts:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: Output only. How long it could go on without another prefix, at the pace of up to a day. Absent if it does not grow, or has reported for less than a minute.
    CreateRegionRequest:
      type: object
      description: CreateRegionRequest describes a new region. Repeated for one whose token is gone, it makes another token.
      properties:
        region:
          $ref: '#/components/schemas/Region'
          description: 'Required: it needs a name and a block.'
        secret:
          type: string
          description: 'The secret of its token, as in CreateToken. Default: the server draws one.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    CreateRegionResponse:
      type: object
      description: CreateRegionResponse has the region, and its token's secret.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        region:
          $ref: '#/components/schemas/Region'
          description: The region.
        created:
          type: boolean
          description: False if the region and its token were there already. Nothing was changed then.
        secret:
          type: string
          description: What the region joins with. It is shown only when the token is made.
    GetRegionRequest:
      type: object
      description: GetRegionRequest names one region.
      properties:
        name:
          type: string
          description: 'Required: the region''s name.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    GetRegionResponse:
      type: object
      description: GetRegionResponse has the region, and what it has reported.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        region:
          $ref: '#/components/schemas/Region'
          description: The region.
        prefixes:
          type: array
          items:
            $ref: '#/components/schemas/ReportedPrefix'
          description: Its prefixes, each followed by the subnets in it, in address order.
        omitted:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many more it has than fit in a report.
    ListRegionsRequest:
      type: object
      description: ListRegionsRequest asks for a page of regions.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only those that have all of these labels.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListRegionsResponse:
      type: object
      description: ListRegionsResponse is a page of regions in name order.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        regions:
          type: array
          items:
            $ref: '#/components/schemas/Region'
          description: The regions on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
    UpdateRegionRequest:
      type: object
      description: UpdateRegionRequest changes a region.
      properties:
        region:
          $ref: '#/components/schemas/Region'
          description: 'Required: its name says which one.'
        updateMask:
          type: string
          pattern: ^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$
          description: 'The fields to change; one that is listed but left out is cleared. Default: those that are set.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
        addLabels:
          type: object
          additionalProperties:
            type: string
          description: Labels to set, beside those that it has.
        removeLabels:
          type: array
          items:
            type: string
          description: The keys of labels to take off.
    UpdateRegionResponse:
      type: object
      description: UpdateRegionResponse has the region as it now is.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        region:
          $ref: '#/components/schemas/Region'
          description: The region as it now is.
    DeleteRegionRequest:
      type: object
      description: DeleteRegionRequest names the region to remove, with its token.
      properties:
        name:
          type: string
          description: 'Required: the region''s name.'
        ifRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Refuse with aborted unless its revision is this one. Default: no condition.'
        revoke:
          type: boolean
          description: Take back the prefixes that it holds. It is not told, and may go on using them.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
        dryRun:
          type: boolean
          description: Only say what would happen. Nothing is changed or remembered.
    DeleteRegionResponse:
      type: object
      description: DeleteRegionResponse has the region as it last was.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        region:
          $ref: '#/components/schemas/Region'
          description: The region as it last was.
        deleted:
          type: boolean
          description: False if there was none. Nothing else but the header is set then.
    JoinRegionRequest:
      type: object
      description: JoinRegionRequest makes this cluster a region of another. It can be repeated, also with a new token or new URLs.
      properties:
        urls:
          type: array
          items:
            type: string
          description: 'Required: where the parent cluster''s API is, tried in turn. Each is a base URL or host:port.'
        token:
          type: string
          description: 'Required: the secret that CreateRegion gave there.'
        ca:
          type: string
          description: 'PEM certificates of the authorities to trust there. Default: the system''s.'
        insecure:
          type: boolean
          description: Allow plain http to hosts other than loopback.
        driver:
          type: string
          description: 'The name of the driver that stands for the parent here. Default: "global".'
        growBy:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'The length of each prefix that the first block takes. Default: a sixteenth of the parent''s block, from /16 to /24, or in IPv6 from /48 to /64.'
        keepFree:
          type: string
          description: 'The spare room of the first block: a number of addresses, or as many as a length such as /20 has. Default: half a prefix.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    JoinRegionResponse:
      type: object
      description: JoinRegionResponse says what the cluster has become.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        region:
          type: string
          description: The region's name.
        blocks:
          type: array
          items:
            $ref: '#/components/schemas/Block'
          description: The blocks to carve from, which grow from the parent cluster.
    Record:
      type: object
      description: Record is one item of an export or an import. Its own space field says where it lies. An import ignores what a server derives, such as revisions and an allocation's subnet. The kinds are numbered in the order in which they can be imported, but for pools. It has one of `host`, `space`, `network`, `policy`, `block`, `subnet`, `allocation`, `reservation`, `claim`, `tenant`, `driver`, `token`, `settings`, `member`, `cooldown`, `restore`, `pool`, `region`.
      properties:
        host:
          $ref: '#/components/schemas/Host'
          description: Only a cluster admin imports one.
        space:
          $ref: '#/components/schemas/Space'
          description: Before what lies in it.
        network:
          $ref: '#/components/schemas/Network'
          description: Before its subnets.
        policy:
          $ref: '#/components/schemas/Policy'
          description: Before the subnets that name it.
        block:
          $ref: '#/components/schemas/Block'
          description: After its parent.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: It needs cidr, or else a name and a block to be carved from. Without a name, it gets one made of its CIDR.
        allocation:
          $ref: '#/components/schemas/Allocation'
          description: One more address for its owner and interface. With expireTime it is a lease. A floating one comes after its fixed address.
        reservation:
          $ref: '#/components/schemas/Reservation'
          description: It needs address.
        claim:
          $ref: '#/components/schemas/Claim'
          description: A bound one comes after its allocations, and does not list them.
        tenant:
          $ref: '#/components/schemas/Tenant'
          description: The labels and quotas of the tenant that imports it, whatever its name.
        driver:
          $ref: '#/components/schemas/Driver'
          description: Only in the change log.
        token:
          $ref: '#/components/schemas/Token'
          description: Only in the change log.
        settings:
          $ref: '#/components/schemas/Settings'
          description: Only in the change log.
        member:
          $ref: '#/components/schemas/Member'
          description: Only in the change log, and without what is measured.
        cooldown:
          $ref: '#/components/schemas/Allocation'
          description: An address that rests until expireTime, and who held it last. It comes after the allocations and reservations.
        restore:
          $ref: '#/components/schemas/Restore'
          description: Only in the change log.
        pool:
          $ref: '#/components/schemas/Pool'
          description: Before the networks and subnets that name it.
        region:
          $ref: '#/components/schemas/Region'
          description: After its blocks. Only a cluster admin imports one, and it comes without its token.
        ttl:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: The length of a lease when it is renewed, or that of a claim's addresses.
        delegationKey:
          type: string
          description: The key under which a subnet is delegated.
        lastChosen:
          type: string
          description: 'Of a subnet: the address that its strategy chose last. It counts only for a subnet that the import creates.'
        quarantineEndTime:
          type: string
          format: date-time
          description: 'Of a cooldown: until then not even its last holder gets the address.'
        inUseEndTime:
          type: string
          format: date-time
          description: 'Of a cooldown: until then the machine with its MAC may still be using the address.'
    ExportRequest:
      type: object
      description: ExportRequest asks for a tenant's plan and holdings.
      properties:
        spaces:
          type: array
          items:
            type: string
          description: 'Only these spaces, and no hosts or quotas. Default: all, and what the tenant sees of "public".'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: linearizable.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    ExportResponse:
      type: object
      description: ExportResponse is part of an export. There is at least one, and all have the same revision.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        records:
          type: array
          items:
            $ref: '#/components/schemas/Record'
          description: In an order in which they can be imported.
        tenant:
          type: string
          description: Whose export it is.
    ImportRequest:
      type: object
      description: ImportRequest ensures that records exist. One that is there already must agree in every field and label that it sets. All are checked first, and if one has a problem, none is written.
      properties:
        records:
          type: array
          items:
            $ref: '#/components/schemas/Record'
          description: At most 1000, carried out in order.
        update:
          type: boolean
          description: Change what is there already to agree. No address ever changes its holder.
        dryRun:
          type: boolean
          description: Only say what would happen.
        rehearsal:
          type: string
          description: 'With dryRun: go on from where the call that returned this left off, so that records can be checked against those before them. It holds on that node only, for a minute, and until the tenant''s next dry run there begins.'
        skipDrivers:
          type: boolean
          description: Record what lies in a driver's ranges without asking the driver, which SyncDriver then must be told to repair. For cluster admins.
        more:
          type: boolean
          description: 'With dryRun: more records follow, so return a rehearsal.'
        part:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: 'Numbers the calls of an import that share one requestId, by which all of them can then be undone. Default: 0.'
        prepared:
          type: string
          description: 'In place of records: write those that the call of a dry run which returned this would create or update. All other fields are as they were in that call, but for dryRun, rehearsal and more. On REHEARSAL_LOST, send those records instead.'
        whole:
          type: boolean
          description: These are all the records of the import. They are then written as one transaction, under one revision, if they fit in one.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The space of records that name none. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    ImportResponse:
      type: object
      description: ImportResponse says what became, or would become, of each record.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        results:
          type: array
          items:
            $ref: '#/components/schemas/ImportResult'
          description: One for each record.
        written:
          type: boolean
          description: The records were written. One can still have a problem, if another write came between the check and this one.
        rehearsal:
          type: string
          description: For the next call of a dry run.
        nextRehearsal:
          type: string
          description: For the call after the next, which can therefore be sent before the next is answered.
        prepared:
          type: string
          description: For the write of these records. A dry run that spans calls and has a requestId may return one.
    ImportResult:
      type: object
      description: ImportResult is the fate of one record.
      properties:
        outcome:
          $ref: '#/components/schemas/ImportOutcome'
          description: What was done, or in a dry run would be.
        note:
          type: string
          description: Which fields were updated, or why it was skipped.
        error:
          $ref: '#/components/schemas/OperationError'
          description: The problem.
        warning:
          type: string
          description: A rule that the record breaks. It is imported all the same, since it records what is so.
    Change:
      type: object
      description: Change is what one write did to one record.
      properties:
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The write's revision, which all its changes share. A member's change takes none, and has that of the write before it.
        time:
          type: string
          format: date-time
          description: When it happened, by the leader's clock.
        subject:
          type: string
          description: 'Who made the call: the subject of a credential, or an IP address. Empty for what the cluster did by itself.'
        comment:
          type: string
          description: The write's comment.
        kind:
          type: string
          description: 'The kind of record: "allocation", "block", "claim", "cooldown", "driver", "host", "member", "network", "policy", "pool", "reservation", "restore", "settings", "space", "subnet", "tenant" or "token".'
        action:
          type: string
          description: '"created", "updated", "renewed", "deleted" or "expired"; or "admitted" for a removed member that may join again.'
        before:
          $ref: '#/components/schemas/Record'
          description: The record as it was. Unset for a new one.
        after:
          $ref: '#/components/schemas/Record'
          description: The record as it became. Unset for one that is gone.
        name:
          type: string
          description: The record's name or address, or a claim's owner.
        tenant:
          type: string
          description: Whose record it is. Empty for the cluster's own, and for what is shared.
        space:
          type: string
          description: The space that it lies in, if any.
        source:
          type: string
          description: The IP address that the call came from.
        requestId:
          type: string
          description: The call's requestId, or the one that the server gave it.
        undoes:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision that it reverses, if an undo made it.
        operation:
          type: string
          description: 'What the change is a part of: "rename", "split", "merge", "move", "transfer", "renumber" or "add-family". Empty for any other write.'
    Gap:
      type: object
      description: Gap is a run of revisions of which the answering node may lack changes.
      properties:
        afterRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision before the first.
        lastRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The last.
        cause:
          type: string
          description: '"expired" if they were older than historyMaxAge. "displaced" if they made room for their tenant''s newer ones. "missing" if the node has yet to fetch them, or no node has them, as before an upgrade from 1.0. "restored" if a restore has skipped them.'
    ListChangesRequest:
      type: object
      description: ListChangesRequest asks for the changes that pass every filter given. A tenant gets those to its own records, and a cluster admin who names no other tenant gets all.
      properties:
        address:
          type: string
          description: Only changes to this address; or, for a CIDR, to the addresses, subnets and blocks in it.
        kind:
          type: string
          description: 'Only this kind of record, such as "subnet". Default: all but "cooldown".'
        name:
          type: string
          description: Only records of this name.
        owner:
          type: string
          description: Only what is or was this owner's.
        subject:
          type: string
          description: Only what this subject did.
        since:
          type: string
          format: date-time
          description: Only from this moment on.
        until:
          type: string
          format: date-time
          description: Only up to this moment.
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Only those of this revision.
        ofRequestId:
          type: string
          description: Only those of the call that had this requestId.
        afterRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Only those after this revision.
        renewals:
          type: boolean
          description: Include the renewals of leases, which are kept for a day at most.
        oldestFirst:
          type: boolean
          description: 'Begin with the oldest. Default: the newest.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'Only what lies in the space of this name. Default: everything.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before, or a followToken. Default: the first page.'
    ListChangesResponse:
      type: object
      description: ListChangesResponse is a page of changes. A page may be short, or empty, although more follow.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        changes:
          type: array
          items:
            $ref: '#/components/schemas/Change'
          description: The changes on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
        gaps:
          type: array
          items:
            $ref: '#/components/schemas/Gap'
          description: What may be lacking among the revisions that this page has passed.
        followToken:
          type: string
          description: As a pageToken with oldestFirst, it gives the changes that are newer than this page.
    AllocateSubnetRequest:
      type: object
      description: AllocateSubnetRequest has either prefix_length or cidr.
      properties:
        client:
          type: string
          description: 'Required: who asks. Keys are unique for each client.'
        key:
          type: string
          description: 'Required: the idempotency key: at most 128 bytes of letters, digits and hyphens.'
        within:
          type: array
          items:
            type: string
          description: The CIDRs of the client's block. The answer must lie in one of them.
        prefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: Grant any free prefix of this length.
        cidr:
          type: string
          description: Grant exactly this prefix.
        name:
          type: string
          description: What the client will call it, for the record.
        tenant:
          type: string
          description: The driver's remoteTenant. A driver without tenants ignores it.
        space:
          type: string
          description: The driver's remoteSpace. A driver without spaces ignores it.
    AllocateSubnetResponse:
      type: object
      description: AllocateSubnetResponse has the grant.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered. A driver may leave it out.
        cidr:
          type: string
          description: The prefix that the key holds.
    ReleaseSubnetRequest:
      type: object
      description: 'ReleaseSubnetRequest names a key, and never a prefix: a repeat that arrives late must not free what another key has been granted since.'
      properties:
        client:
          type: string
          description: 'Required: who asks. Keys are unique for each client.'
        key:
          type: string
          description: 'Required: the idempotency key: at most 128 bytes of letters, digits and hyphens.'
        tenant:
          type: string
          description: The driver's remoteTenant. A driver without tenants ignores it.
        space:
          type: string
          description: The driver's remoteSpace. A driver without spaces ignores it.
    ReleaseSubnetResponse:
      type: object
      description: ReleaseSubnetResponse says that the key holds nothing now.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered. A driver may leave it out.
    AllocateAddressRequest:
      type: object
      description: AllocateAddressRequest asks for any free address, unless it has address or eui64.
      properties:
        client:
          type: string
          description: 'Required: who asks. Keys are unique for each client.'
        key:
          type: string
          description: 'Required: the idempotency key: at most 128 bytes of letters, digits and hyphens.'
        subnet:
          type: string
          description: 'Required: the CIDR of the subnet to take from.'
        address:
          type: string
          description: Grant exactly this address.
        eui64:
          type: boolean
          description: Grant the address that EUI-64 derives from mac.
        mac:
          type: string
          description: 'The holder''s MAC, if known: lower case, with colons.'
        allowGateway:
          type: boolean
          description: The holder is the subnet's router, so address may be the gateway.
        owner:
          type: string
          description: Who will hold it first, for the record.
        hostname:
          type: string
          description: The holder's DNS name, for the record.
        tenant:
          type: string
          description: The driver's remoteTenant. A driver without tenants ignores it.
        space:
          type: string
          description: The driver's remoteSpace. A driver without spaces ignores it.
    AllocateAddressResponse:
      type: object
      description: AllocateAddressResponse has the grant.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered. A driver may leave it out.
        address:
          type: string
          description: Without a prefix length.
    ReleaseAddressRequest:
      type: object
      description: 'ReleaseAddressRequest names a key, and never an address: a repeat that arrives late must not free what another key has been granted since.'
      properties:
        client:
          type: string
          description: 'Required: who asks. Keys are unique for each client.'
        key:
          type: string
          description: 'Required: the idempotency key: at most 128 bytes of letters, digits and hyphens.'
        tenant:
          type: string
          description: The driver's remoteTenant. A driver without tenants ignores it.
        space:
          type: string
          description: The driver's remoteSpace. A driver without spaces ignores it.
    ReleaseAddressResponse:
      type: object
      description: ReleaseAddressResponse says that the key holds nothing now.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered. A driver may leave it out.
    ListGrantsRequest:
      type: object
      description: ListGrantsRequest asks for a page of one client's grants.
      properties:
        client:
          type: string
          description: 'Required: whose grants to list.'
        tenant:
          type: string
          description: The driver's remoteTenant. A driver without tenants ignores it.
        space:
          type: string
          description: The driver's remoteSpace. A driver without spaces ignores it.
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListGrantsResponse:
      type: object
      description: ListGrantsResponse is a page of grants, in any order in which a grant that lasts through the listing is not missed.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered. A driver may leave it out.
        grants:
          type: array
          items:
            $ref: '#/components/schemas/Grant'
          description: The grants on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
        awaitedSync:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Set by an allot cluster that was restored and waits for this client's ConfirmGrants. Other drivers leave it out.
    Grant:
      type: object
      description: 'Grant is what one key holds: an address or a prefix.'
      properties:
        key:
          type: string
          description: The idempotency key that it was granted under.
        address:
          type: string
          description: The address, if it is one.
        cidr:
          type: string
          description: The prefix, if it is one.
    HistoryEntry:
      type: object
      description: HistoryEntry is one holder's time with an address.
      properties:
        allocation:
          $ref: '#/components/schemas/Allocation'
          description: As it last was; its createTime is when the holding began.
        endTime:
          type: string
          format: date-time
          description: Unset while it is still held.
        endRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision at which it ended.
        endCause:
          $ref: '#/components/schemas/EndCause'
          description: Why it ended.
        endedBy:
          type: string
          description: 'Who made the call that ended it: the subject of the caller''s credential or, without authentication, the caller''s IP address. Empty for an expiry.'
    ListHistoryRequest:
      type: object
      description: ListHistoryRequest asks who has held an address.
      properties:
        address:
          type: string
          description: 'Required: the address, whose subnet may be gone.'
        time:
          type: string
          format: date-time
          description: 'Only who held it at this moment. Default: every holder on record.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
        pageSize:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most items to return. Default 100; at most 1000.
        pageToken:
          type: string
          description: 'The nextPageToken of the page before. Default: the first page.'
    ListHistoryResponse:
      type: object
      description: ListHistoryResponse is a page of holdings, newest first.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        entries:
          type: array
          items:
            $ref: '#/components/schemas/HistoryEntry'
          description: The entries on this page.
        nextPageToken:
          type: string
          description: Empty on the last page.
        gaps:
          type: array
          items:
            $ref: '#/components/schemas/Gap'
          description: The revisions in which holdings may have ended that this node does not know of.
    ReconcileRequest:
      type: object
      description: ReconcileRequest releases the allocations of a scope whose owners are gone.
      properties:
        labels:
          type: object
          additionalProperties:
            type: string
          description: 'Required: the scope is the tenant''s allocations that have all of these labels.'
        live:
          $ref: '#/components/schemas/LiveOwners'
          description: Who is still alive. Unset releases nothing; set and empty, the whole scope.
        grace:
          type: string
          pattern: ^-?[0-9]+(\.[0-9]{1,9})?s$
          examples:
            - 3600s
          description: 'Spare what was granted, asked for again, renewed or edited within this time, since its owner may be newer than the list. Default: 60s.'
        dryRun:
          type: boolean
          description: Only say what would be released.
        subnet:
          type: string
          description: Narrow the scope to this subnet, by name or CIDR.
        network:
          type: string
          description: Narrow the scope to this network.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    LiveOwners:
      type: object
      description: LiveOwners lists who must keep their addresses.
      properties:
        owners:
          type: array
          items:
            type: string
          description: Each exactly as its allocations spell it.
    ReconcileResponse:
      type: object
      description: ReconcileResponse has what was released, or in a dry run would be.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        released:
          type: array
          items:
            $ref: '#/components/schemas/Allocation'
          description: In address order.
        spared:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many were spared because they are young, or changed during the call.
        more:
          type: boolean
          description: There was more to release than one call takes. Call again.
    SearchRequest:
      type: object
      description: SearchRequest asks for the records that fit a text, of any kind and in every space that the caller sees.
      properties:
        query:
          type: string
          description: 'Required: part of a hostname, owner, name or description, in any case; an address, its start or a CIDR; a MAC; a label as key=value; or a VLAN or VNI.'
        past:
          type: boolean
          description: Also find former holders.
        limit:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The most results to return. Default 100; at most 1000.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        consistency:
          $ref: '#/components/schemas/Consistency'
          description: 'How fresh the answer must be. Default: local.'
        minRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Wait up to a second for this revision, and refuse if it does not arrive. Default: do not wait.'
    SearchResponse:
      type: object
      description: SearchResponse has the records that fit best.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        results:
          type: array
          items:
            $ref: '#/components/schemas/SearchResult'
          description: Best match first.
        more:
          type: boolean
          description: More records fit than the limit allows, but none of them better.
        incomplete:
          type: boolean
          description: The search reached its bound on work before it had looked everywhere, so any record may be lacking.
        gaps:
          type: array
          items:
            $ref: '#/components/schemas/Gap'
          description: 'With past: the revisions in which holdings may have ended that this node does not know of.'
    SearchResult:
      type: object
      description: SearchResult is a record that fits. What its kind does not have is empty.
      properties:
        kind:
          type: string
          description: '"allocation", "reservation", "claim", "subnet", "block", "network", "pool", "policy", "space" or "host".'
        space:
          type: string
          description: The space that it lies in.
        name:
          type: string
          description: Its name, its address, or a claim's owner.
        matched:
          type: string
          description: 'What fits: "name", "hostname", "owner", "member", "description", "address", "mac", "label", "inherited label", "vlan" or "vni".'
        exact:
          type: boolean
          description: Whether all of that fits, and not just a part.
        tenant:
          type: string
          description: The tenant of its holder.
        owner:
          type: string
          description: Its holder's owner.
        interface:
          type: string
          description: Its holder's interface.
        hostname:
          type: string
          description: Its holder's hostname.
        mac:
          type: string
          description: Its holder's MAC.
        subnet:
          type: string
          description: The name of the subnet that its address lies in.
        cidrs:
          type: array
          items:
            type: string
          description: The prefixes of a subnet or a block.
        description:
          type: string
          description: What people have written about it.
        endTime:
          type: string
          format: date-time
          description: 'Set only for a former holder: when the holding ended.'
        vlan:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The VLAN of a network or a subnet.
        vni:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The VNI of a network or a subnet.
    UndoRequest:
      type: object
      description: UndoRequest names one write, or a run of them. Give revision; or ofRequestId; or since and subject.
      properties:
        revision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The revision of the write to reverse.
        ofRequestId:
          type: string
          description: Reverse all that was written under this requestId, such as an import.
        since:
          type: string
          format: date-time
          description: Reverse all that the subject has written from this moment on.
        subject:
          type: string
          description: Whose writes to reverse, as the change log names them.
        dryRun:
          type: boolean
          description: Only say what would change.
        beforeRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Go on with a run: the nextBeforeRevision of the call before. Default: begin with its newest write.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        requestId:
          type: string
          description: 'Makes retries safe: for 60 seconds, a repeat returns the first outcome. Default: none.'
        comment:
          type: string
          description: 'Why, for the change log: up to 1 KiB. Default: none.'
    UndoResponse:
      type: object
      description: UndoResponse says what the call has changed, or in a dry run would.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state. Its revision is that of the new changes, if there are any.
        changes:
          type: array
          items:
            $ref: '#/components/schemas/Change'
          description: 'The first of the new changes, in order: up to 1000. Those of a dry run have neither revision nor time.'
        changeCount:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many new changes there are in all.
        undoneCount:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many writes it has reversed. Those of a run that were reversed before do not count.
        nextBeforeRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Zero if the run is done. Otherwise, call again with this as beforeRevision, and with a new requestId.
        skippedRevisions:
          type: array
          items:
            type: string
            format: uint64
            pattern: ^[0-9]+$
          description: The writes of the run that revoked or resumed a token. They stand.
        gaps:
          type: array
          items:
            $ref: '#/components/schemas/Gap'
          description: Where the change log may lack writes of the run, which then stand. Only the last call of a run has them.
    WatchRequest:
      type: object
      description: 'WatchRequest asks for the changes in one space that pass every filter given. A filter on a field that a kind lacks, such as a subnet''s owner, leaves that kind out. Its names are those of the revision that it starts after, and follow each rename. A watch of allocations or reservations ends with WATCH_TOO_OLD when some enter or leave its filter without an event: by a split, a merge, a change of network, or because another record takes the name.'
      properties:
        afterRevision:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: 'Send the changes after this revision: that of a list''s first page, or of the last message received. Default: from now on.'
        kinds:
          type: array
          items:
            $ref: '#/components/schemas/EventKind'
          description: 'Only these kinds. Default: allocations, claims, reservations and subnets.'
        subnet:
          type: string
          description: Only what lies in this subnet, by name or CIDR.
        network:
          type: string
          description: Only what is on this network.
        owner:
          type: string
          description: Only what is this owner's.
        host:
          type: string
          description: Only what is for this host.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Only what has all of these labels.
        allTenants:
          type: boolean
          description: Include other tenants' changes. For cluster admins, in the public space.
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
    WatchResponse:
      type: object
      description: 'WatchResponse has all of one revision''s changes that pass the filters: a revision never spans messages. The first message has none, and neither has the one that is sent every two seconds while nothing passes.'
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Its revision is that of the events, and the one to resume after.
        events:
          type: array
          items:
            $ref: '#/components/schemas/Event'
          description: The changes.
        renames:
          type: array
          items:
            $ref: '#/components/schemas/Renamed'
          description: The revision's renames, in order, whatever the filters. What refers to a renamed record gets no event, so a copy of it must be given the new name.
        names:
          $ref: '#/components/schemas/WatchNames'
          description: Set once one of the request's names has changed. Resume with these.
    Renamed:
      type: object
      description: 'Renamed says that a record has another name. A watch that gets its kind also has two events for it: the old name is deleted, and the new one created.'
      properties:
        kind:
          $ref: '#/components/schemas/EventKind'
          description: A subnet, block, network, policy, pool, space, host or driver.
        oldName:
          type: string
          description: The name that it had.
        newName:
          type: string
          description: The name that it has.
        eventsBefore:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many of the message's events came before it, and so have the old name.
    WatchNames:
      type: object
      description: WatchNames are the fields of a WatchRequest as they are at a message's revision.
      properties:
        space:
          type: string
          description: The address space.
        subnet:
          type: string
          description: Empty if the request names none.
        network:
          type: string
          description: Empty if the request names none.
        host:
          type: string
          description: Empty if the request names none.
    Event:
      type: object
      description: Event is one change to one thing. An update passes a filter if the thing passed it before or passes it now. For a watch of one owner, what is transferred to that owner is created, and what is transferred to another is deleted. It has one of `allocation`, `claim`, `reservation`, `subnet`, `block`, `network`, `policy`, `space`, `host`, `tenant`, `driver`, `token`, `settings`, `member`, `restore`, `pool`. The thing as it is after the change; if it is gone, as it last was.
      properties:
        type:
          $ref: '#/components/schemas/EventType'
          description: What happened.
        allocation:
          $ref: '#/components/schemas/Allocation'
          description: An address and its holder.
        claim:
          $ref: '#/components/schemas/Claim'
          description: Without its allocations, which have events of their own.
        reservation:
          $ref: '#/components/schemas/Reservation'
          description: A pinned address.
        subnet:
          $ref: '#/components/schemas/Subnet'
          description: A subnet, without its usage.
        block:
          $ref: '#/components/schemas/Block'
          description: A block, without its usage.
        network:
          $ref: '#/components/schemas/Network'
          description: A group of subnets.
        policy:
          $ref: '#/components/schemas/Policy'
          description: Rules for subnets.
        space:
          $ref: '#/components/schemas/Space'
          description: An address space.
        host:
          $ref: '#/components/schemas/Host'
          description: A machine.
        tenant:
          $ref: '#/components/schemas/Tenant'
          description: A tenant, without its usage.
        driver:
          $ref: '#/components/schemas/Driver'
          description: A driver, without its token.
        token:
          $ref: '#/components/schemas/Token'
          description: A token, without its secret.
        settings:
          $ref: '#/components/schemas/Settings'
          description: The cluster's settings.
        member:
          $ref: '#/components/schemas/Member'
          description: A member, without what is measured.
        restore:
          $ref: '#/components/schemas/Restore'
          description: How a restored cluster began, and whether it is still paused.
        pool:
          $ref: '#/components/schemas/Pool'
          description: A pool of numbers, without its usage.
        time:
          type: string
          format: date-time
          description: When it happened, by the leader's clock.
        changedBy:
          type: string
          description: 'Who made the call: the subject of a credential, or an IP address. Empty for an expiry.'
    ReportRegionRequest:
      type: object
      description: ReportRegionRequest is a region's account of itself.
      properties:
        clusterId:
          type: string
          description: 'Required: the id of the cluster that reports.'
        replaces:
          type: array
          items:
            type: string
          description: The ids of the clusters that it was restored from.
        rooms:
          type: array
          items:
            $ref: '#/components/schemas/RegionRoom'
          description: Its room in each family.
        detailed:
          type: boolean
          description: Whether prefixes is new. Otherwise the earlier list stands.
        prefixes:
          type: array
          items:
            $ref: '#/components/schemas/ReportedPrefix'
          description: 'Its prefixes and the subnets in them: at most 1000, and 256 KiB.'
        omitted:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: How many more there are.
        digest:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: Tells the list that it would send now from any other. If that is the earlier one, it counts as reported again.
        joining:
          type: boolean
          description: 'Only join: keep all that was reported before.'
    ReportRegionResponse:
      type: object
      description: ReportRegionResponse tells a region where it stands.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        region:
          type: string
          description: The region's name, which is its client name in DriverService.
        blocks:
          type: array
          items:
            $ref: '#/components/schemas/OfferedBlock'
          description: The blocks that it may take from.
        digest:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: The digest of the list of prefixes that the parent has.
        grantsDigest:
          type: string
          format: uint64
          pattern: ^[0-9]+$
          description: A digest of the keys of its grants. If its own differs, it should sync.
        awaitsSync:
          type: boolean
          description: The parent was restored, and waits for this region to sync.
    OfferedBlock:
      type: object
      description: OfferedBlock is a block as a region needs to know it.
      properties:
        name:
          type: string
          description: Its name in the parent.
        cidrs:
          type: array
          items:
            type: string
          description: All that it has, or could grow into.
        prefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: The length of its largest prefix.
        minPrefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: As in Block.
        defaultPrefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: As in Block.
        maxPrefixLength:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
          description: As in Block.
    AskRegionsRequest:
      type: object
      description: 'AskRegionsRequest has one question. The tenant and the space of the question itself play no part: each region answers from the space that has joined. It has one of `lookup`, `search`, `changes`.'
      properties:
        lookup:
          $ref: '#/components/schemas/LookupRequest'
          description: Who holds an address.
        search:
          $ref: '#/components/schemas/SearchRequest'
          description: What fits a text.
        changes:
          $ref: '#/components/schemas/ListChangesRequest'
          description: What has changed. A page token belongs to one cluster, and so needs region.
        region:
          type: string
          description: 'Ask only this one, as an answer names it. Default: all.'
        tenant:
          type: string
          description: 'The tenant to act as. Default: the caller''s own.'
        space:
          type: string
          description: 'The address space. Default: the tenant''s "default".'
    AskRegionsResponse:
      type: object
      description: AskRegionsResponse has an answer, or the reason for none, for each cluster.
      properties:
        header:
          $ref: '#/components/schemas/ResponseHeader'
          description: Who answered, and from which state.
        answers:
          type: array
          items:
            $ref: '#/components/schemas/RegionAnswer'
          description: This cluster's first, then the regions' in name order.
    RegionAnswer:
      type: object
      description: RegionAnswer is what one cluster has said. It has one of `lookup`, `notHeld`, `search`, `changes`, `failure`.
      properties:
        region:
          type: string
          description: '"." for the cluster that was called, and else the region''s name after those above it, such as "eu/ams".'
        lookup:
          $ref: '#/components/schemas/LookupResponse'
          description: The address's holder there.
        notHeld:
          $ref: '#/components/schemas/AddressExplanation'
          description: The address has no holder there, and is this instead.
        search:
          $ref: '#/components/schemas/SearchResponse'
          description: What fits there.
        changes:
          $ref: '#/components/schemas/ListChangesResponse'
          description: A page of its changes.
        failure:
          type: string
          description: Why there is no answer, from it and from the regions beneath it.
    Consistency:
      type: string
      description: |-
        Consistency is how fresh a read must be.

        - CONSISTENCY_UNSPECIFIED: The same as CONSISTENCY_LOCAL.
        - CONSISTENCY_LOCAL: Answer from this node's memory, with or without a quorum. The answer includes minRevision and, unless it is marked stale, every write that this node has acknowledged.
        - CONSISTENCY_LINEARIZABLE: Confirm with a quorum first, so that the answer includes every write that any node acknowledged before the call began.
      enum:
        - CONSISTENCY_UNSPECIFIED
        - CONSISTENCY_LOCAL
        - CONSISTENCY_LINEARIZABLE
    AddressState:
      type: string
      description: |-
        AddressState is what an address without a holder is.

        - ADDRESS_STATE_UNSPECIFIED: Not used.
        - ADDRESS_STATE_FREE: Nothing has it. A subnet that drains, or its driver, may still refuse it.
        - ADDRESS_STATE_GATEWAY: The gateway of a subnet.
        - ADDRESS_STATE_NETWORK: The first address of its subnet.
        - ADDRESS_STATE_BROADCAST: The last address of its IPv4 subnet.
        - ADDRESS_STATE_EXCLUDED: Excluded by its subnet, or by that one's policy.
        - ADDRESS_STATE_OUTSIDE_RANGES: Outside its subnet's ranges, so it goes only to a request that names it.
        - ADDRESS_STATE_RESERVED: Reserved, by itself or in a range.
        - ADDRESS_STATE_COOLING: Cooling down, or in quarantine.
        - ADDRESS_STATE_DELEGATED: In a subnet that was handed to a driver client.
        - ADDRESS_STATE_UNAVAILABLE: Not free, for a reason that is another tenant's or outside the caller's scope.
        - ADDRESS_STATE_IN_BLOCK: In a block, but in no subnet that the caller sees.
        - ADDRESS_STATE_OUTSIDE_PLAN: In no subnet or block that the caller sees.
      enum:
        - ADDRESS_STATE_UNSPECIFIED
        - ADDRESS_STATE_FREE
        - ADDRESS_STATE_GATEWAY
        - ADDRESS_STATE_NETWORK
        - ADDRESS_STATE_BROADCAST
        - ADDRESS_STATE_EXCLUDED
        - ADDRESS_STATE_OUTSIDE_RANGES
        - ADDRESS_STATE_RESERVED
        - ADDRESS_STATE_COOLING
        - ADDRESS_STATE_DELEGATED
        - ADDRESS_STATE_UNAVAILABLE
        - ADDRESS_STATE_IN_BLOCK
        - ADDRESS_STATE_OUTSIDE_PLAN
    WriteOutcome:
      type: string
      description: |-
        WriteOutcome says whether a failed write may have taken effect.

        - WRITE_OUTCOME_UNSPECIFIED: The call was no write.
        - WRITE_OUTCOME_NOT_APPLIED: This attempt changed nothing, and never will.
        - WRITE_OUTCOME_UNKNOWN: This attempt may have taken effect, or may yet. Repeat it with the same requestId to find out.
      enum:
        - WRITE_OUTCOME_UNSPECIFIED
        - WRITE_OUTCOME_NOT_APPLIED
        - WRITE_OUTCOME_UNKNOWN
    Family:
      type: string
      description: Family is a version of IP.
      enum:
        - FAMILY_UNSPECIFIED
        - FAMILY_IPV4
        - FAMILY_IPV6
    Role:
      type: string
      description: |-
        Role is what a credential may do. Each includes those before it.

        - ROLE_READER: Reads and watches what is its tenant's.
        - ROLE_ALLOCATOR: Also allocates and releases, with claims, reservations and floating addresses.
        - ROLE_TENANT_ADMIN: Also edits its tenant's plan and tokens.
        - ROLE_CLUSTER_ADMIN: Also runs the cluster, edits tenants, hosts and the public space, and acts as any tenant.
      enum:
        - ROLE_UNSPECIFIED
        - ROLE_READER
        - ROLE_ALLOCATOR
        - ROLE_TENANT_ADMIN
        - ROLE_CLUSTER_ADMIN
    ClaimState:
      type: string
      description: |-
        ClaimState says whether a claim has its addresses.

        - CLAIM_STATE_PENDING: It waits for a host, and holds no address.
        - CLAIM_STATE_BOUND: It has a host and addresses, and lasts until the last of them is released.
      enum:
        - CLAIM_STATE_UNSPECIFIED
        - CLAIM_STATE_PENDING
        - CLAIM_STATE_BOUND
    DriftKind:
      type: string
      description: |-
        DriftKind is a way in which a cluster and its driver disagree.

        - DRIFT_KIND_LEAKED: The driver holds it, and the cluster does not. Repair gives it back.
        - DRIFT_KIND_MISSING: The cluster holds it, and the driver does not. Repair asks the driver for it.
        - DRIFT_KIND_OTHER_KEY: Both hold it, but the driver under a key that the cluster does not know. Repair adopts that key, unless the driver has it under the cluster's key as well.
        - DRIFT_KIND_REFUSED: The driver gave an answer that the cluster refused. Repair clears the report.
      enum:
        - DRIFT_KIND_UNSPECIFIED
        - DRIFT_KIND_LEAKED
        - DRIFT_KIND_MISSING
        - DRIFT_KIND_OTHER_KEY
        - DRIFT_KIND_REFUSED
    ImportOutcome:
      type: string
      description: |-
        ImportOutcome is what an import does with a record.

        - IMPORT_OUTCOME_SKIPPED: It has expired, or is a host or quotas, which only a cluster admin sets.
      enum:
        - IMPORT_OUTCOME_UNSPECIFIED
        - IMPORT_OUTCOME_CREATED
        - IMPORT_OUTCOME_UPDATED
        - IMPORT_OUTCOME_UNCHANGED
        - IMPORT_OUTCOME_SKIPPED
        - IMPORT_OUTCOME_PROBLEM
    EndCause:
      type: string
      description: |-
        EndCause is why a holding ended.

        - END_CAUSE_UNSPECIFIED: It has not ended.
        - END_CAUSE_RELEASED: It was released in its owner's name.
        - END_CAUSE_FORCED: It was released by address, with force.
        - END_CAUSE_EXPIRED: Its lease ran out.
        - END_CAUSE_RECONCILED: Reconcile found its owner gone.
        - END_CAUSE_TRANSFERRED: It was handed to another holder.
        - END_CAUSE_MOVED: Its subnet was moved to another space.
        - END_CAUSE_RENUMBERED: A renumbering was finished or aborted.
      enum:
        - END_CAUSE_UNSPECIFIED
        - END_CAUSE_RELEASED
        - END_CAUSE_FORCED
        - END_CAUSE_EXPIRED
        - END_CAUSE_RECONCILED
        - END_CAUSE_TRANSFERRED
        - END_CAUSE_MOVED
        - END_CAUSE_RENUMBERED
    EventKind:
      type: string
      description: |-
        EventKind is what an event is about. A watch gets those from EVENT_KIND_BLOCK on only if it names them.

        - EVENT_KIND_SPACE: The tenant's, whichever is watched. A cluster admin who names no tenant gets all.
        - EVENT_KIND_HOST: For cluster admins.
        - EVENT_KIND_TENANT: The caller's own. A cluster admin who names no tenant gets all.
        - EVENT_KIND_DRIVER: For cluster admins.
        - EVENT_KIND_TOKEN: For tenant admins. A cluster admin who names no tenant gets all.
        - EVENT_KIND_SETTINGS: For cluster admins.
        - EVENT_KIND_MEMBER: For cluster admins. Each comes in a message of its own, with the revision of the write before it, and again to a watch that resumes after that revision.
        - EVENT_KIND_RESTORE: For cluster admins.
      enum:
        - EVENT_KIND_UNSPECIFIED
        - EVENT_KIND_ALLOCATION
        - EVENT_KIND_CLAIM
        - EVENT_KIND_RESERVATION
        - EVENT_KIND_SUBNET
        - EVENT_KIND_BLOCK
        - EVENT_KIND_NETWORK
        - EVENT_KIND_POLICY
        - EVENT_KIND_SPACE
        - EVENT_KIND_HOST
        - EVENT_KIND_TENANT
        - EVENT_KIND_DRIVER
        - EVENT_KIND_TOKEN
        - EVENT_KIND_SETTINGS
        - EVENT_KIND_MEMBER
        - EVENT_KIND_RESTORE
        - EVENT_KIND_POOL
    EventType:
      type: string
      description: |-
        EventType is what happened.

        - EVENT_TYPE_UPDATED: It was edited, bound, attached, detached or transferred. A subnet may have another CIDR.
        - EVENT_TYPE_RENEWED: Its lease was extended.
        - EVENT_TYPE_DELETED: It was released or deleted.
        - EVENT_TYPE_EXPIRED: Its time ran out, and it is gone.
        - EVENT_TYPE_ADMITTED: A removed member may join again.
      enum:
        - EVENT_TYPE_UNSPECIFIED
        - EVENT_TYPE_CREATED
        - EVENT_TYPE_UPDATED
        - EVENT_TYPE_RENEWED
        - EVENT_TYPE_DELETED
        - EVENT_TYPE_EXPIRED
        - EVENT_TYPE_ADMITTED

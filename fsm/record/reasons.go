package record

// A reason is the stable name of an error's cause, which programs may rely on. Each has a comment that says when it is given,
// and after it the codes that it comes with. "make generate" copies them to the API reference and to the Go client.

// The request itself is wrong.
const (
	// The body is not valid JSON or protobuf for this call.
	ReasonMalformed = "MALFORMED" // invalid_argument
	// The request has a field that this release does not know.
	ReasonUnknownField = "UNKNOWN_FIELD" // invalid_argument
	// This release has no such call.
	ReasonUnknownMethod = "UNKNOWN_METHOD" // unimplemented
	// A field is missing, badly formed, or does not go with another. The message names it.
	ReasonInvalidField = "INVALID_FIELD" // invalid_argument
	// A block's prefixes, lengths or other settings do not fit together.
	ReasonInvalidBlock = "INVALID_BLOCK" // invalid_argument
	// A subnet's prefix, gateway, ranges or other settings do not fit together.
	ReasonInvalidSubnet = "INVALID_SUBNET" // invalid_argument
	// The request is over the size limit of its call.
	ReasonBodyTooLarge = "BODY_TOO_LARGE" // invalid_argument
	// The request is over a limit; or, as resource_exhausted, a fixed address has all its floating ones, or a tenant all its tokens.
	ReasonTooMany = "TOO_MANY" // invalid_argument, resource_exhausted
	// The requestId came with another request in the last 60 seconds.
	ReasonRequestIDReused = "REQUEST_ID_REUSED" // invalid_argument
)

// Who is calling.
//
//nolint:gosec // These name errors about credentials, and hold none.
const (
	// The cluster is secured, and the call has no bearer token.
	ReasonCredentialRequired = "CREDENTIAL_REQUIRED" // unauthenticated
	// The credential is unknown, expired or revoked, or lost its tenant or role during a watch.
	ReasonCredentialRefused = "CREDENTIAL_REFUSED" // unauthenticated
	// The cluster was restored or recovered, and no admin has resumed the token yet.
	ReasonTokenSuspended = "TOKEN_SUSPENDED" // unauthenticated
	// The identity service or the quorum cannot be reached to check the credential.
	ReasonCredentialUnverifiable = "CREDENTIAL_UNVERIFIABLE" // unavailable
	// The call needs a higher role than the credential has.
	ReasonRoleRequired = "ROLE_REQUIRED" // permission_denied
	// Only a cluster admin may set this field or touch this record.
	ReasonAdminOnly = "ADMIN_ONLY" // permission_denied
	// The credential is scoped, and the call reaches outside its scope or would widen it.
	ReasonOutOfScope = "OUT_OF_SCOPE" // permission_denied
	// The record is only shared with the tenant, which cannot change it.
	ReasonNotYours = "NOT_YOURS" // permission_denied
	// A node without credentials was called under a host name that is not its own.
	ReasonForeignHost = "FOREIGN_HOST" // permission_denied
	// A node without credentials was called from another site's web page.
	ReasonForeignOrigin = "FOREIGN_ORIGIN" // permission_denied
	// Another token has the secret given.
	ReasonSecretTaken = "SECRET_TAKEN" // already_exists
)

// What the request names does not exist, or the caller may not see it.
const (
	// There is no such block.
	ReasonBlockNotFound = "BLOCK_NOT_FOUND" // not_found
	// The holder has no claim. It may have expired.
	ReasonClaimNotFound = "CLAIM_NOT_FOUND" // not_found
	// There is no such region.
	ReasonRegionNotFound = "REGION_NOT_FOUND" // not_found
	// There is no such driver.
	ReasonDriverNotFound = "DRIVER_NOT_FOUND" // not_found
	// There is no such host.
	ReasonHostNotFound = "HOST_NOT_FOUND" // not_found
	// A driver's answer came for a request that no longer waits for one.
	ReasonIntentNotFound = "INTENT_NOT_FOUND" // not_found
	// The cluster has no such member.
	ReasonMemberNotFound = "MEMBER_NOT_FOUND" // not_found
	// There is no such network.
	ReasonNetworkNotFound = "NETWORK_NOT_FOUND" // not_found
	// There is no such policy.
	ReasonPolicyNotFound = "POLICY_NOT_FOUND" // not_found
	// There is no such pool.
	ReasonPoolNotFound = "POOL_NOT_FOUND" // not_found
	// The tenant has no reservation of the address.
	ReasonReservationNotFound = "RESERVATION_NOT_FOUND" // not_found
	// The tenant has no such space.
	ReasonSpaceNotFound = "SPACE_NOT_FOUND" // not_found
	// There is no such subnet.
	ReasonSubnetNotFound = "SUBNET_NOT_FOUND" // not_found
	// There is no such tenant.
	ReasonTenantNotFound = "TENANT_NOT_FOUND" // not_found
	// The tenant has no such token.
	ReasonTokenNotFound = "TOKEN_NOT_FOUND" // not_found
)

// The address plan.
const (
	// The name is in use by a record that is not what the request asks for.
	ReasonNameTaken = "NAME_TAKEN" // already_exists
	// The prefix overlaps another subnet or block, or contains another subnet's gateway.
	ReasonOverlap = "OVERLAP" // already_exists
	// The prefix is not inside the block that it must lie in.
	ReasonOutsideBlock = "OUTSIDE_BLOCK" // invalid_argument
	// The block does not hand out prefixes of this length.
	ReasonLengthNotAllowed = "LENGTH_NOT_ALLOWED" // invalid_argument
	// The block has no free prefix of this length.
	ReasonBlockFull = "BLOCK_FULL" // resource_exhausted
	// Something still lies in, or refers to, what would be removed.
	ReasonInUse = "IN_USE" // failed_precondition
	// A built-in tenant or space cannot be deleted or renamed.
	ReasonBuiltIn = "BUILT_IN" // failed_precondition
	// After the change a subnet could not keep an address that is held or reserved.
	ReasonWouldStrand = "WOULD_STRAND" // failed_precondition
	// The address that would become a gateway is held or reserved.
	ReasonGatewayHeld = "GATEWAY_HELD" // failed_precondition
	// The subnet was handed to a driver client, such as a child cluster.
	ReasonDelegated = "DELEGATED" // failed_precondition
	// The record is not at ifRevision.
	ReasonRevisionMismatch = "REVISION_MISMATCH" // aborted
	// The subnets to merge leave a gap, do not form one prefix, or lie in different blocks.
	ReasonNotNeighbours = "NOT_NEIGHBOURS" // failed_precondition
	// The subnets to merge differ in a setting that the request does not choose. The message names it.
	ReasonSettingsDiffer = "SETTINGS_DIFFER" // failed_precondition
	// An imported record exists with other values.
	ReasonDiffers = "DIFFERS" // already_exists
)

// Addresses and their holders.
const (
	// The subnet or network has too few free addresses.
	ReasonSubnetFull = "SUBNET_FULL" // resource_exhausted
	// The tenant would go over a quota.
	ReasonQuotaExceeded = "QUOTA_EXCEEDED" // resource_exhausted
	// The network has no subnet of the family wanted that the tenant may use.
	ReasonNetworkEmpty = "NETWORK_EMPTY" // failed_precondition
	// The host cannot reach the subnet, or any of the network's subnets.
	ReasonNoSubnetForHost = "NO_SUBNET_FOR_HOST" // failed_precondition
	// The subnet is assigned to another tenant.
	ReasonAssignedElsewhere = "ASSIGNED_ELSEWHERE" // failed_precondition
	// The subnet takes no new holders.
	ReasonDraining = "DRAINING" // failed_precondition
	// The cluster was restored or recovered, and picks nothing until an operator resumes it.
	ReasonAllocationPaused = "ALLOCATION_PAUSED" // failed_precondition
	// The address is not in the subnet or network named.
	ReasonAddressOutsideSubnet = "ADDRESS_OUTSIDE_SUBNET" // invalid_argument
	// Another holder has the address.
	ReasonAddressTaken = "ADDRESS_TAKEN" // already_exists
	// The address is reserved for another; or, as already_exists, the request would reserve it again.
	ReasonAddressReserved = "ADDRESS_RESERVED" // failed_precondition, already_exists
	// The address is in its cooldown after a release, or in quarantine.
	ReasonAddressCooling = "ADDRESS_COOLING" // failed_precondition
	// The subnet or its policy excludes the address.
	ReasonAddressExcluded = "ADDRESS_EXCLUDED" // failed_precondition
	// No host can use the address, as with the network and broadcast addresses.
	ReasonAddressUnusable = "ADDRESS_UNUSABLE" // failed_precondition
	// The address is a gateway, which is held only with allowGateway.
	ReasonAddressIsGateway = "ADDRESS_IS_GATEWAY" // failed_precondition
	// The holder does not have the address; or, as failed_precondition, an imported claim is bound but has none.
	ReasonAddressNotHeld = "ADDRESS_NOT_HELD" // not_found, failed_precondition
	// The owner and interface already hold something other than what the request asks for.
	ReasonHoldsOther = "HOLDS_OTHER" // already_exists
	// The address to release has another holder.
	ReasonWrongHolder = "WRONG_HOLDER" // failed_precondition
	// The holder has a lease, and the request asks for a permanent address.
	ReasonIsLease = "IS_LEASE" // failed_precondition
	// The address is part of a renumbering, which must be finished or aborted first.
	ReasonRenumbering = "RENUMBERING" // failed_precondition
	// The holder has a claim that waits for a host.
	ReasonClaimPending = "CLAIM_PENDING" // failed_precondition
	// The subnet derives one address from the holder's MAC, and the request has no MAC, or a count.
	ReasonMACRequired = "MAC_REQUIRED" // invalid_argument
	// The pool has no free number.
	ReasonPoolFull = "POOL_FULL" // resource_exhausted
	// The VLAN, VNI or MAC is not in the pool that the request names.
	ReasonOutsidePool = "OUTSIDE_POOL" // invalid_argument
	// Another network or subnet has the VLAN or VNI in its pool.
	ReasonNumberTaken = "NUMBER_TAKEN" // already_exists
	// Another holder on the same link has the MAC, or for one in a pool, another in the space.
	ReasonMACInUse = "MAC_IN_USE" // already_exists
	// The address to attach or detach is a fixed one.
	ReasonNotFloating = "NOT_FLOATING" // failed_precondition
	// The address to attach to is a floating one.
	ReasonNotFixed = "NOT_FIXED" // failed_precondition
	// Moving a floating address that is attached needs ifRevision.
	ReasonRevisionRequired = "REVISION_REQUIRED" // failed_precondition
)

// Undo.
const (
	// The change log has no such write of the caller's, or not all of it.
	ReasonChangeNotFound = "CHANGE_NOT_FOUND" // not_found
	// A record is no longer as the write to undo left it. The message names the later change.
	ReasonChangedSince = "CHANGED_SINCE" // failed_precondition
	// The write has no reverse, as when it revoked a token or only renewed a lease.
	ReasonCannotUndo = "CANNOT_UNDO" // failed_precondition
)

// Drivers.
const (
	// A driver has yet to answer. A repeat with the same requestId gets the outcome.
	ReasonDriverPending = "DRIVER_PENDING" // unavailable
	// The driver gave no answer, or too many requests wait for it. Try again with a new requestId.
	ReasonDriverUnavailable = "DRIVER_UNAVAILABLE" // unavailable
	// Another cluster has joined as this region, or may have its prefixes.
	ReasonRegionTaken = "REGION_TAKEN" // failed_precondition
	// The driver answered with an error.
	ReasonDriverRefused = "DRIVER_REFUSED" // failed_precondition
	// The driver's answer is malformed, or conflicts with this cluster's records.
	ReasonDriverDrift = "DRIVER_DRIFT" // failed_precondition
	// The request cannot be met where a driver grants the addresses or prefixes, as when it is a step of a transaction.
	ReasonDriverDecides = "DRIVER_DECIDES" // failed_precondition
	// Only a driver could decide this dry run, and a dry run asks none.
	ReasonDriverNotAsked = "DRIVER_NOT_ASKED" // failed_precondition
	// The holder was released while the request waited for a driver.
	ReasonWithdrawn = "WITHDRAWN" // failed_precondition
)

// The node and its cluster.
const (
	// The node or the cluster has too much under way. Retry shortly.
	ReasonOverloaded = "OVERLOADED" // resource_exhausted
	// The caller is over its rate. Retry shortly.
	ReasonRateLimited = "RATE_LIMITED" // resource_exhausted
	// The cluster's records have reached their size limit.
	ReasonStateFull = "STATE_FULL" // resource_exhausted
	// No leader with a quorum answered in time. The outcome says whether a write may have been applied.
	ReasonNoQuorum = "NO_QUORUM" // unavailable
	// The node did not reach minRevision in time.
	ReasonBehind = "BEHIND" // unavailable
	// The node cannot read its change log. Ask another.
	ReasonChangeLogUnreadable = "CHANGE_LOG_UNREADABLE" // unavailable
	// The node has not caught up since it started, so its header has revision 0. Ask another node, or retry.
	ReasonNotCaughtUp = "NOT_CAUGHT_UP" // unavailable
	// The node belongs to no cluster yet.
	ReasonNotInitialized = "NOT_INITIALIZED" // unavailable
	// Init was sent to a node whose cluster exists.
	ReasonAlreadyInitialized = "ALREADY_INITIALIZED" // failed_precondition
	// The node is stopping. Resume the watch on another.
	ReasonShuttingDown = "SHUTTING_DOWN" // unavailable
	// The header Allot-Cluster-Id names another cluster.
	ReasonWrongCluster = "WRONG_CLUSTER" // failed_precondition
	// A restored or recovered cluster has taken this one's place, so it takes no writes. Call that one.
	ReasonClusterReplaced = "CLUSTER_REPLACED" // failed_precondition
	// The cluster cannot resume, since a node of the one that it replaces still answers. The message names it.
	ReasonOldClusterRunning = "OLD_CLUSTER_RUNNING" // failed_precondition
	// The cluster cannot resume, since it has not synced with a region, or with a driver that it grows from. The message names it.
	ReasonRegionNotSynced = "REGION_NOT_SYNCED" // failed_precondition
	// The node no longer has the changes after that revision. Start again from the current state.
	ReasonWatchTooOld = "WATCH_TOO_OLD" // out_of_range
	// The node no longer has the dry run that this import continues. Begin again from the first record.
	ReasonRehearsalLost = "REHEARSAL_LOST" // failed_precondition
	// The command is too large, or this node or the leader cannot do that.
	ReasonCommandRefused = "COMMAND_REFUSED" // failed_precondition
	// The call needs a newer command format than some members know. The message names them.
	ReasonUpgradeNeeded = "UPGRADE_NEEDED" // failed_precondition
	// The member is down, behind or not a voter, so it cannot take that part.
	ReasonMemberUnfit = "MEMBER_UNFIT" // failed_precondition
	// The change of members would leave too few healthy voters.
	ReasonWouldLoseQuorum = "WOULD_LOSE_QUORUM" // failed_precondition
	// The caller gave up, or stopped reading a stream.
	ReasonCanceled = "CANCELED" // canceled
	// The caller's deadline passed.
	ReasonDeadlineExceeded = "DEADLINE_EXCEEDED" // deadline_exceeded
	// The node met an error that it did not expect, and has logged it.
	ReasonInternal = "INTERNAL" // internal
)

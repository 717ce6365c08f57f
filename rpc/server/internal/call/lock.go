package call

import (
	"context"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// lockTimeout is how long a call waits for its turn behind the tenant's others.
const lockTimeout = 3 * time.Second

// TenantLocks lets one call of each tenant through at a time.
type TenantLocks struct {
	mu       sync.Mutex
	byTenant map[string]*tenantLock
}

type tenantLock struct {
	held  chan struct{}
	calls int
}

// Lock waits for the tenant's turn, but not for long.
func (all *TenantLocks) Lock(ctx context.Context, tenant string) (unlock func(), err error) {
	t := all.count(tenant, 1)
	select {
	case t.held <- struct{}{}:
		return func() {
			<-t.held
			all.count(tenant, -1)
		}, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(lockTimeout):
		err = apierr.New(connect.CodeResourceExhausted, record.ReasonOverloaded,
			"tenant %q has too many large writes under way; retry shortly", tenant)
	}
	all.count(tenant, -1)
	return nil, err
}

func (all *TenantLocks) count(tenant string, step int) *tenantLock {
	all.mu.Lock()
	defer all.mu.Unlock()
	t := all.byTenant[tenant]
	if t == nil {
		if t = (&tenantLock{held: make(chan struct{}, 1)}); all.byTenant == nil {
			all.byTenant = map[string]*tenantLock{}
		}
		all.byTenant[tenant] = t
	}
	if t.calls += step; t.calls == 0 {
		delete(all.byTenant, tenant)
	}
	return t
}

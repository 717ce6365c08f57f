package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// driven is a cluster whose subnet "far" has another cluster as its driver.
type driven struct {
	api
	global api
	// meddle, if set, sees each call to the driver first, and reports whether it has answered.
	meddle atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func startDriven(t *testing.T, timeout string) *driven {
	t.Parallel()
	d := &driven{global: startNode(t)}
	target, err := url.Parse(d.global.url)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if meddle := d.meddle.Load(); meddle == nil || !(*meddle)(w, r) {
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	d.api = startNode(t)
	d.global.ok("CreateSubnet", `{"subnet": {"name": "far", "cidr": "10.0.0.0/29"}}`)
	d.ok("CreateDriver",
		`{"driver": {"name": "global", "urls": [%q], "client": "eu", "token": "secret", "timeout": %q}}`, proxy.URL, timeout).
		has("driver.token", "", "driver.hasToken", "true")
	d.ok("CreateSubnet", `{"subnet": {"name": "far", "cidr": "10.0.0.0/29", "driver": "global"}}`)
	return d
}

func (d *driven) on(method string, answer http.HandlerFunc) {
	d.meddle.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, method) {
			return false
		}
		answer(w, r)
		return true
	}))
}

func (d *driven) awaitUsage(field, want string) {
	d.tb.Helper()
	for began := time.Now(); d.ok("GetDriver", `{"name": "global"}`).get("usage."+field) != want; time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			d.tb.Fatalf("%s never became %s", field, want)
		}
	}
}

func TestAnotherClusterDecides(t *testing.T) {
	d := startDriven(t, "20s")
	d.global.ok("Allocate", `{"subnet": "far", "owner": "theirs"}`)
	d.ok("Allocate", `{"subnet": "far", "owner": "a", "count": 2}`).has("allocations.*.address", "[10.0.0.3 10.0.0.4]")
	d.call("Allocate", `{"address": "10.0.0.2", "owner": "b"}`).fails("already_exists", "ADDRESS_TAKEN", "global")
	d.call("Allocate", `{"subnet": "far", "owner": "b", "count": 3}`).fails("resource_exhausted", "SUBNET_FULL", "global")
	d.ok("Allocate", `{"address": "10.0.0.1", "owner": "router", "allowGateway": true}`)
	d.ok("Release", `{"owner": "a"}`)
	d.awaitUsage("releasing", "0")
	d.global.ok("ListAllocations", `{}`).has("allocations.*.owner", "[driver:eu theirs]")

	d.global.ok("CreateSubnet", `{"subnet": {"name": "six", "cidr": "fd00::/64"}}`)
	d.ok("CreateSubnet", `{"subnet": {"name": "six", "cidr": "fd00::/64", "driver": "global", "strategy": "eui64"}}`)
	d.ok("Allocate", `{"subnet": "six", "owner": "c", "mac": "02:00:00:00:00:01"}`).has("allocations.0.address", "fd00::ff:fe00:1")
	d.ok("SyncDriver", `{"name": "global"}`).has("agreed", "2", "drift", "[]")
}

func TestAnAddressCanBeTakenAgainBeforeItsReleaseHasGone(t *testing.T) {
	d := startDriven(t, "20s")
	d.ok("Allocate", `{"address": "10.0.0.2", "owner": "a"}`)
	var asked atomic.Bool
	d.meddle.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/AllocateAddress") {
			asked.Store(true)
		} else if !asked.Load() {
			http.NotFound(w, r)
			return true
		}
		return false
	}))
	d.ok("Release", `{"owner": "a"}`)
	d.ok("Allocate", `{"address": "10.0.0.2", "owner": "b"}`)
	d.ok("SyncDriver", `{"name": "global"}`).has("agreed", "1", "drift", "[]")
}

func TestASlowDriverHoldsUpNothingElse(t *testing.T) {
	d := startDriven(t, "20s")
	d.ok("CreateSubnet", `{"subnet": {"name": "near", "cidr": "10.1.0.0/24"}}`)
	goOn := make(chan struct{})
	d.meddle.Store(new(func(http.ResponseWriter, *http.Request) bool { <-goOn; return false }))
	const slow = `{"subnet": "far", "owner": "a", "requestId": "r"}`
	results := d.ok("Batch",
		`{"skipDriverWaits": true, "operations": [{"allocate": %s}, {"allocate": {"subnet": "near", "owner": "b"}}]}`, slow)
	close(goOn)
	results.has("results.0.error.detail.reason", "DRIVER_PENDING",
		"results.0.error.detail.outcome", "WRITE_OUTCOME_UNKNOWN", "results.1.allocate.created", "true")
	d.ok("Allocate", slow).has("allocations.0.address", "10.0.0.2", "created", "true")
}

func TestAnUnansweredCallIsUndone(t *testing.T) {
	d := startDriven(t, "1s")
	d.on("/AllocateAddress", func(w http.ResponseWriter, r *http.Request) {
		d.global.do(http.MethodPost, r.URL.Path, r.Body)
		w.WriteHeader(http.StatusBadGateway)
	})
	d.call("Allocate", `{"subnet": "far", "owner": "a"}`).fails("unavailable", "DRIVER_UNAVAILABLE", "global")
	d.awaitUsage("releasing", "0")
	d.global.ok("ListHistory", `{"address": "10.0.0.2"}`).has("entries.0.allocation.owner", "driver:eu")
	d.global.ok("ListAllocations", `{}`).has("allocations", "[]")
}

func TestAnUnreadableAnswerIsUndone(t *testing.T) {
	d := startDriven(t, "20s")
	d.on("/AllocateAddress", func(w http.ResponseWriter, r *http.Request) {
		d.global.do(http.MethodPost, r.URL.Path, r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"address": 7}`)
	})
	d.call("Allocate", `{"subnet": "far", "owner": "a"}`).fails("failed_precondition", "DRIVER_REFUSED", "global")
	d.awaitUsage("releasing", "0")
	d.global.ok("ListAllocations", `{}`).has("allocations", "[]")
}

func TestSyncKeepsWhatIsInUseAfterADriverIsTakenOff(t *testing.T) {
	d := startDriven(t, "20s")
	d.ok("Allocate", `{"subnet": "far", "owner": "a"}`)
	d.ok("UpdateSubnet", `{"subnet": {"name": "far"}, "updateMask": "driver"}`)
	d.ok("SyncDriver", `{"name": "global", "repair": true}`).has("drift", "[]")
	d.ok("Release", `{"owner": "a"}`)
	d.ok("SyncDriver", `{"name": "global", "repair": true}`).has("drift.*.kind", "[DRIFT_KIND_LEAKED]")
	d.global.ok("ListAllocations", `{}`).has("allocations", "[]")
}

func TestSyncShowsDriftAndRepairsIt(t *testing.T) {
	d := startDriven(t, "20s")
	for _, owner := range []string{"missing", "stolen", "rekeyed"} {
		d.ok("Allocate", `{"subnet": "far", "owner": %q}`, owner)
	}
	for _, address := range []string{"10.0.0.2", "10.0.0.3", "10.0.0.4"} {
		d.global.ok("Release", `{"address": %q, "force": true}`, address)
	}
	d.global.ok("Allocate", `{"address": "10.0.0.3", "owner": "thief"}`)
	d.global.ok("DriverService/AllocateAddress", `{"client": "eu", "key": "other", "subnet": "10.0.0.0/29", "address": "10.0.0.4"}`)
	d.global.ok("DriverService/AllocateAddress", `{"client": "eu", "key": "leak", "subnet": "10.0.0.0/29", "address": "10.0.0.5"}`)
	d.on("/AllocateAddress", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"address": "10.0.0.2"}`)
	})
	d.call("Allocate", `{"subnet": "far", "owner": "twice"}`).fails("failed_precondition", "DRIVER_DRIFT", "in use")
	d.meddle.Store(nil)

	const kinds = "[DRIFT_KIND_LEAKED DRIFT_KIND_MISSING DRIFT_KIND_MISSING DRIFT_KIND_OTHER_KEY DRIFT_KIND_REFUSED]"
	d.ok("SyncDriver", `{"name": "global"}`).has("drift.*.kind", kinds, "drift.*.resource",
		"[10.0.0.5 10.0.0.2 10.0.0.3 10.0.0.4 10.0.0.2]")
	d.ok("SyncDriver", `{"name": "global", "repair": true}`).has("drift.*.kind", kinds, "drift.*.repaired", "[true true false true true]")
	d.ok("SyncDriver", `{"name": "global"}`).has("drift.*.resource", "[10.0.0.3]", "agreed", "2")
	d.ok("ListAllocations", `{}`).has("allocations.*.owner", "[missing stolen rekeyed]")
	d.global.ok("ListAllocations", `{}`).has("allocations.*.owner", "[driver:eu thief driver:eu]")
}

func TestADriversSettingsAreChecked(t *testing.T) {
	d := startDriven(t, "1s")
	d.call("CreateDriver", `{"driver": {"name": "x", "urls": ["http://ipam.example"]}}`).fails("invalid_argument", "INVALID_FIELD", "https")
	d.call("UpdateDriver", `{"driver": {"name": "global", "urls": ["ftp://localhost"]}}`).fails("invalid_argument", "INVALID_FIELD", "URL")
	d.call("UpdateDriver", `{"driver": {"name": "global", "client": "us"}}`).fails("invalid_argument", "INVALID_FIELD", "client")
	d.call("CreateSubnet", `{"subnet": {"name": "x", "cidr": "10.2.0.0/24", "driver": "x"}}`).fails("not_found", "DRIVER_NOT_FOUND", "x")
}

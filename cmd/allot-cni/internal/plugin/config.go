package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/allot-ipam/allot/cmd/internal/duration"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

var hostName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)

// settings is the "ipam" object. docs/cni.md describes its keys.
type settings struct {
	Type          string         `json:"type"`
	Endpoints     []string       `json:"endpoints"`
	CAFile        string         `json:"caFile"`
	TokenFile     string         `json:"tokenFile"`
	InsecureToken bool           `json:"insecureToken"`
	ClusterID     string         `json:"clusterId"`
	Tenant        string         `json:"tenant"`
	Space         string         `json:"space"`
	Network       string         `json:"network"`
	Subnet        string         `json:"subnet"`
	Family        string         `json:"family"`
	Host          string         `json:"host"`
	Node          string         `json:"node"`
	DefaultRoute  bool           `json:"defaultRoute"`
	Routes        []*types.Route `json:"routes"`
	DNS           types.DNS      `json:"dns"`
	Timeout       string         `json:"timeout"`
	GCGrace       string         `json:"gcGrace"`
}

// config is what the plugin uses of a network configuration. Its other keys are the
// calling plugin's.
type config struct {
	CNIVersion    string   `json:"cniVersion"`
	Name          string   `json:"name"`
	IPAM          settings `json:"ipam"`
	RuntimeConfig struct {
		IPs []string `json:"ips"`
	} `json:"runtimeConfig"`
	Args struct {
		CNI struct {
			IPs []string `json:"ips"`
		} `json:"cni"`
	} `json:"args"`
	PrevResult *struct {
		IPs []struct {
			Address string `json:"address"`
		} `json:"ips"`
	} `json:"prevResult"`
	Valid attachments `json:"cni.dev/valid-attachments"`
	// ValidAlias is the name that the specification first gave the list, by mistake.
	ValidAlias attachments `json:"cni.dev/attachments"`

	node           node
	family         allotv1.Family
	timeout, grace time.Duration
}

func parseConfig(text []byte, hostname func() (string, error)) (*config, error) {
	c := &config{IPAM: settings{DefaultRoute: true}}
	if err := checkKeys(text); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, c); err != nil {
		return nil, cannotDecode(err)
	}
	s := &c.IPAM
	switch {
	case len(s.Endpoints) == 0:
		return nil, invalid("ipam.endpoints is required: list the cluster's nodes")
	case (s.Network == "") == (s.Subnet == ""):
		return nil, invalid("give either ipam.network or ipam.subnet")
	case slices.ContainsFunc(s.Routes, func(r *types.Route) bool { return r == nil || r.Dst.IP == nil }):
		return nil, invalid("each of ipam.routes needs a dst")
	}
	switch s.Family {
	case "":
	case "ipv4":
		c.family = allotv1.Family_FAMILY_IPV4
	case "ipv6":
		c.family = allotv1.Family_FAMILY_IPV6
	default:
		return nil, invalid(`ipam.family is %q: give "ipv4" or "ipv6", or leave it out`, s.Family)
	}
	var err error
	if c.timeout, err = duration.Parse(cmp.Or(s.Timeout, "15s")); err != nil || c.timeout <= 0 || c.timeout > client.MaxRetry {
		return nil, invalid(`ipam.timeout is %q: give a time such as "10s", of at most %v`, s.Timeout, client.MaxRetry)
	}
	if c.grace, err = duration.Parse(cmp.Or(s.GCGrace, "1m")); err != nil {
		return nil, invalid(`ipam.gcGrace is %q: give a time such as "5m"`, s.GCGrace)
	}
	if c.node.name, err = s.nodeName(hostname); err != nil {
		return nil, err
	}
	return c, nil
}

// checkKeys refuses unknown keys of "ipam": a misspelt one could send a call to the wrong space.
func checkKeys(text []byte) error {
	var outer struct {
		IPAM map[string]json.RawMessage `json:"ipam"`
	}
	if err := json.Unmarshal(text, &outer); err != nil {
		return cannotDecode(err)
	}
	for field := range reflect.TypeFor[settings]().Fields() {
		delete(outer.IPAM, field.Tag.Get("json"))
	}
	if len(outer.IPAM) == 0 {
		return nil
	}
	key := slices.Min(slices.Collect(maps.Keys(outer.IPAM)))
	value := string(outer.IPAM[key])
	if strings.Contains(strings.ToLower(key), "token") { // Runtimes log errors.
		value = "(hidden); a token goes in the file that ipam.tokenFile names"
	}
	return types.NewError(types.ErrUnsupportedField, fmt.Sprintf("unsupported field ipam.%s: %s", key, value), "")
}

func (s *settings) nodeName(hostname func() (string, error)) (string, error) {
	name := cmp.Or(s.Node, s.Host)
	if name == "" {
		var err error
		if name, err = hostname(); err != nil {
			return "", invalid("set ipam.node, since the machine's name is unknown: %v", err)
		}
		// Machines that share a name would collect each other's addresses.
		if first, _, _ := strings.Cut(name, "."); first == "localhost" {
			return "", invalid("set ipam.node, since the machine's name %q is not unique", name)
		}
	}
	if !hostName.MatchString(name) {
		return "", invalid("the node's name is %q: set ipam.node to at most 253 letters, digits, '.', '_' and '-'", name)
	}
	return name, nil
}

func (c *config) connect() (*client.Client, error) {
	s := &c.IPAM
	access := client.Config{
		Endpoints: s.Endpoints, InsecureToken: s.InsecureToken, ClusterID: s.ClusterID, Tenant: s.Tenant, Space: s.Space,
		// Every run starts at the first endpoint, so a silent one must leave time for the others.
		AttemptTimeout: c.timeout / 3, RetryFor: c.timeout, NoMerge: true,
	}
	if err := access.LoadCredentials(s.CAFile, s.TokenFile); err != nil {
		return nil, err
	}
	api, err := client.New(access)
	if errors.Is(err, client.ErrPlainToken) {
		return nil, fmt.Errorf("%w with ipam.caFile, or allow it with ipam.insecureToken", err)
	}
	return api, err
}

package metrics

import (
	"math/big"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
)

// subnetCollector reports five series for each of the fullest subnets. It ranks
// them in a frozen state, so Apply does not wait for it.
func subnetCollector(node *cluster.Node, machine *fsm.Machine, limit int) collector {
	return func(s scrape) {
		if !node.HasCaughtUp() {
			return
		}
		for _, load := range machine.Freeze().Fullest(limit) {
			labels := prometheus.Labels{
				"tenant": load.TenantName, "space": load.SpaceName, "subnet": load.Name, "cidr": load.Prefix.String(),
			}
			s.gauge("allot_subnet_usage_ratio",
				"The share of a subnet's used, cooling and free addresses that is not free.", load.Fullness, labels)
			for state, count := range map[string]*big.Int{
				"used": load.Usage.Used, "cooling": load.Usage.Cooling, "reserved": load.Usage.Reserved, "free": load.Usage.Free,
			} {
				labels["state"] = state
				value, _ := count.Float64()
				s.gauge("allot_subnet_addresses", "A subnet's usable addresses, by state.", value, labels)
			}
		}
	}
}

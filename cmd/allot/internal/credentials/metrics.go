package credentials

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Register adds the metrics of the parts that the node has.
func (s *Set) Register(registry prometheus.Registerer) {
	add := promauto.With(registry)
	expiry := func(certificate string, end func() time.Time) {
		add.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "allot_certificate_expiry_timestamp_seconds", Help: "When a certificate that is in use expires.",
			ConstLabels: prometheus.Labels{"certificate": certificate},
		}, func() float64 { return float64(end().Unix()) })
	}
	if s.node.Load() != nil {
		expiry("node", func() time.Time { return s.node.Load().certificate.Leaf.NotAfter })
		expiry("ca", func() time.Time { return s.node.Load().issuerEnd })
	}
	if s.APICertificate() != nil {
		expiry("api", func() time.Time { return s.APICertificate().Leaf.NotAfter })
	}
	if len(s.parts) > 0 {
		add.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "allot_credentials_reload_failing", Help: "1 while a file of credentials is bad, and its last good contents are in use.",
		}, func() float64 {
			if s.isFailing() {
				return 1
			}
			return 0
		})
	}
}

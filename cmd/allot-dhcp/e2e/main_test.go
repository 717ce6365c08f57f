//go:build integration

package e2e

import (
	"testing"

	"github.com/allot-ipam/allot/cmd/internal/e2etest"
)

var suite = e2etest.Suite{Programs: []string{"allot", "allot-dhcp"}, Isolate: true}

func TestMain(m *testing.M) { suite.Main(m) }

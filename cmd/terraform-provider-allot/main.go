// Command terraform-provider-allot is allot's provider for Terraform and OpenTofu, which start it themselves.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/allot-ipam/allot/cmd/terraform-provider-allot/internal/provider"
)

func main() {
	if err := providerserver.Serve(context.Background(), provider.New, providerserver.ServeOpts{Address: provider.Source}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

//go:build !integration

package e2e

// isolate does nothing: without the build tag, the tests need only loopback.
func isolate() error { return nil }

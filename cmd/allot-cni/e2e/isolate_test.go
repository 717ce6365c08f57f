//go:build !integration

package e2e

// isolate is off: without the build tag, the tests need only loopback.
const isolate = false

// Package e2e tests allot-dhcp with real DHCP clients, relays and servers, and
// measures it beside dnsmasq and Kea. It has only tests. They carry the build tag
// "integration", need root on Linux, and run in network namespaces of their own.
package e2e

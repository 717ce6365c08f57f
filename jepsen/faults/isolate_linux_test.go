package faults

import "testing"

func TestTheVariableAloneIsNoIsolation(t *testing.T) {
	t.Setenv(outerVariable, "net:[1] mnt:[2]")
	if namespaces("self")[0] == namespaces(parent())[0] && isolated() {
		t.Error("isolated in the network of the parent process")
	}
	if apart([]string{"net:[1]", "mnt:[2]"}, []string{"net:[3]", "mnt:[2]"}) {
		t.Error("apart with the same mounts")
	}
}

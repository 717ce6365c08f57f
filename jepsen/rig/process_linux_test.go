package rig

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

// The test runs itself as a parent that spawns a child and is then killed. Both
// hold the write end of a pipe, which therefore closes when both are gone.
func TestChildDiesWithItsParent(t *testing.T) {
	const role = "RIG_TEST_PARENT"
	if os.Getenv(role) != "" {
		cmd := exec.Command("sleep", "60")
		cmd.Stdout = os.Stdout
		child, err := Spawn(cmd)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println("spawned")
		t.Fatal("not killed:", child.Wait(t.Context()))
	}

	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout = append(os.Environ(), role+"=1"), writer
	parent, err := Spawn(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer parent.Kill()
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	if err := reader.SetReadDeadline(time.Now().Add(30 * time.Second)); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(reader).ReadString('\n'); line != "spawned\n" {
		t.Fatalf("the parent said %q, %v", line, err)
	}
	parent.Kill()
	if _, err := io.ReadAll(reader); err != nil {
		t.Fatalf("the child outlived its parent: %v", err)
	}
}

//go:build integration && linux

package e2e

import (
	"context"
	"debug/elf"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

const (
	// A candidate, because dpkg and pip each spell that in their own way.
	releaseTag   = "v1.2.3-rc.4"
	releaseFiles = "allot_1.2.3-rc.4_"
	modulePath   = "github.com/allot-ipam/allot"
)

// newcomer is a user with an empty directory outside the checkout.
type newcomer struct {
	*fixture
	home, checkout string
}

func newNewcomer(t *testing.T) *newcomer {
	t.Helper()
	// With a cold cache, most of this is the compiler's.
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	t.Cleanup(cancel)
	// The rig only reserves ports here: every program comes from the release.
	u := &newcomer{fixture: &fixture{Cluster: rig.New(rig.Config{Dir: t.TempDir()}), t: t, ctx: ctx}, home: t.TempDir()}
	t.Cleanup(func() { u.must(u.Close()) })
	var err error
	u.checkout, err = filepath.Abs(repositoryRoot)
	u.must(err)
	return u
}

func (u *newcomer) path(parts ...string) string {
	return filepath.Join(u.home, filepath.Join(parts...))
}

func (u *newcomer) read(parts ...string) string {
	u.t.Helper()
	text, err := os.ReadFile(u.path(parts...))
	u.must(err)
	return string(text)
}

func (u *newcomer) write(name, text string) {
	u.t.Helper()
	u.must(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.must(os.WriteFile(u.path(name), []byte(text), 0o600))
}

// in runs a command that must succeed, in a directory.
func (u *newcomer) in(dir string, command ...string) string {
	u.t.Helper()
	return u.succeed("env", append([]string{"--chdir", dir}, command...)...)
}

// serveAndAllocate runs a command that starts a node, with free ports and a new data
// directory, and takes an address with the same program. It returns the node's API address.
func (u *newcomer) serveAndAllocate(command ...string) string {
	u.t.Helper()
	ports := u.add()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = u.home, u.t.Output()
	cmd.Env = append(rig.Environ(),
		"ALLOT_DATA_DIR="+ports.DataDir, "ALLOT_API="+ports.API, "ALLOT_RAFT="+ports.Raft, "ALLOT_GOSSIP="+ports.Gossip)
	node, err := rig.Spawn(cmd)
	u.must(err)
	u.t.Cleanup(func() {
		defer node.Kill()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), patience)
		defer cancel()
		if err := errors.Join(node.Signal(syscall.SIGTERM), node.Wait(ctx)); err != nil {
			u.t.Errorf("the node did not stop cleanly: %v", err)
		}
	})
	u.must(rig.Await(u.ctx, func(context.Context) error {
		if node.Exited() {
			return rig.ErrNotRunning
		}
		_, err := u.run(command[0], "--server", ports.API, "subnet", "list")
		return err
	}))
	u.succeed(command[0], "--server", ports.API, "subnet", "create", "web", "10.0.0.0/24")
	u.wantText(u.succeed(command[0], "--server", ports.API, "ip", "alloc", "web", "--owner", "vm-1"), "10.0.0.2")
	return ports.API
}

func TestIntegrationRelease(t *testing.T) {
	t.Parallel()
	u := newNewcomer(t)
	u.in(u.checkout, "make", "dist", "VERSION="+releaseTag, "PLATFORMS=linux/"+runtime.GOARCH, "DIST="+u.home)
	archive := releaseFiles + "linux_" + runtime.GOARCH + ".tar.gz"
	deb := releaseFiles + runtime.GOARCH + ".deb"
	wheel := "allot_neutron-1.2.3rc4-py3-none-any.whl"

	u.wantText(u.in(u.home, "sha256sum", "--check", "--strict", "SHA256SUMS"), archive, deb, wheel, "openapi.yaml")
	t.Run("archive", func(t *testing.T) { newNewcomer(t).useArchive(u.path(archive)) })
	t.Run("deb", func(t *testing.T) { newNewcomer(t).useDeb(u.path(deb)) })
	t.Run("wheel", func(t *testing.T) { newNewcomer(t).useWheel(u.path(wheel)) })
}

func (u *newcomer) useArchive(archive string) {
	u.in(u.home, "tar", "--extract", "--strip-components", "1", "--file", archive)
	u.wantText(u.succeed(u.path("allot"), "version"), "allot "+releaseTag+" ")
	for _, program := range []string{"allot", "allot-dhcp", "allot-cni"} {
		u.wantText(u.succeed(u.path(program), "--version"), releaseTag)
		file, err := elf.Open(u.path(program))
		u.must(err)
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
			u.t.Errorf("%s is linked dynamically", program)
		}
		u.must(file.Close())
		if strings.Contains(u.read(program), u.checkout+"/cmd/") {
			u.t.Errorf("%s contains the checkout's path", program)
		}
	}
	u.wantText(u.read("README.md"), "# allot")
	u.wantText(u.read("docs/install.md"), "SHA256SUMS")
	u.wantText(u.succeed("bash", "-c", `source "$0" && complete -p allot`, u.path("completions/allot.bash")), "__start_allot")
	u.serveAndAllocate(u.path("allot"), "serve")
}

func (u *newcomer) useDeb(deb string) {
	u.in(u.home, "dpkg-deb", "--raw-extract", deb, "root")
	u.wantText(u.read("root/DEBIAN/control"), "Version: 1.2.3~rc4\n", "Architecture: "+runtime.GOARCH)
	u.wantText(u.read("root/DEBIAN/conffiles"), "/etc/allot/allot.yml", "/etc/allot/dhcp.env")
	if _, err := os.Stat(u.path("root/var")); err == nil {
		u.t.Error("the package owns something under /var, which dpkg would remove with it")
	}
	u.wantText(u.succeed(u.path("root/usr/lib/cni/allot-cni"), "--version"), releaseTag)
	u.wantText(u.read("root/usr/share/zsh/vendor-completions/_allot"), "#compdef allot")
	u.wantText(u.read("root/usr/share/fish/vendor_completions.d/allot.fish"), "complete -c allot")
	u.succeed("diff", "--recursive", filepath.Join(u.checkout, "docs"), u.path("root/usr/share/doc/allot/docs"))

	relocate := strings.NewReplacer("/usr/bin/", u.path("root/usr/bin")+"/", "/etc/", u.path("root/etc")+"/")
	units := []string{"allot.service", "allot-dhcp.service"}
	for _, unit := range units {
		u.write(unit, relocate.Replace(u.read("root/usr/lib/systemd/system", unit)))
	}
	for _, unit := range units {
		// A misspelt setting is only a warning.
		if complaints := u.succeed("systemd-analyze", "verify", u.path(unit)); strings.Contains(complaints, unit) {
			u.t.Error(complaints)
		}
		u.succeed("systemd-analyze", "security", "--offline=true", "--threshold=20", u.path(unit))
	}
	start := regexp.MustCompile(`(?m)^ExecStart=(.*)$`).FindStringSubmatch(u.read("allot.service"))
	u.serveAndAllocate(strings.Fields(start[1])...)
}

func (u *newcomer) useWheel(wheel string) {
	// The driver imports Neutron, so the system's packages must be in sight. pip is one of them.
	u.succeed(debianPython, "-m", "venv", "--system-site-packages", "--without-pip", u.home)
	python := u.path("bin/python")
	u.succeed(python, "-m", "pip", "--isolated", "install", "--no-index", "--no-cache-dir", wheel)
	u.wantText(u.succeed(python, "-I", "-c", `
import importlib.metadata, inspect
ours = importlib.metadata.distribution("allot-neutron")
print("version", ours.version)
for point in ours.entry_points:
    print(point.group, inspect.getmodule(point.load()).__file__.startswith(str(ours.locate_file(""))))
`), "version 1.2.3rc4\n", "neutron.ipam_drivers True", "oslo.config.opts True", "console_scripts True")
}

func TestIntegrationReleaseVersions(t *testing.T) {
	t.Parallel()
	u := newNewcomer(t)
	script := filepath.Join(u.checkout, ".release/versions")
	var debs, wheels []string
	for _, described := range []string{
		"0123abc", "0123abc-dirty", "v1.0.0-beta.2", "v1.0.0-rc1", "v1.0.0-rc.1-2-g0123abc",
		"1.0.0", "v1.0.0-9-gfffffff", "v1.0.0-10-g0000000-dirty", "v1.0.1",
	} {
		spellings := strings.Fields(u.succeed(script, described))
		if len(debs) > 0 {
			u.succeed("dpkg", "--compare-versions", debs[len(debs)-1], "lt", spellings[1])
		}
		u.succeed("dpkg", "--validate-version", spellings[1])
		debs, wheels = append(debs, spellings[1]), append(wheels, spellings[2])
	}
	u.succeed(debianPython, append([]string{"-c", `
import sys
from pip._vendor.packaging.version import Version
assert [str(v) for v in sorted(set(map(Version, sys.argv[1:])))] == sys.argv[1:]
`}, wheels...)...)

	for _, wrong := range []string{"unknown", "1.0", "1.0.0-final", "01.0.0", ""} {
		if output, err := u.run(script, wrong); err == nil || !strings.Contains(output, "VERSION=") {
			t.Errorf("%q was not refused with advice: %s", wrong, output)
		}
	}
}

// The clone has what is committed, so this also finds a file that was never added.
func TestIntegrationReleaseFromAClone(t *testing.T) {
	t.Parallel()
	u := newNewcomer(t)
	clone := u.path("allot")
	u.succeed("git", "clone", "--quiet", "--depth", "1", "--no-tags", "file://"+u.checkout, clone)
	u.in(clone, "git", "tag", "--no-sign", releaseTag)

	u.wantText(u.read("allot/README.md"), "\nmake build ")
	u.in(clone, "make", "build")
	program := u.path("allot/bin/allot")
	u.wantText(u.succeed(program, "version"), releaseTag)
	api := u.serveAndAllocate(program, "serve")

	// No linker flag names the version here. The other settings are make's, whose cache this shares.
	u.in(clone, "CGO_ENABLED=0", "GOBIN="+u.path("bin"), "go", "install", "-trimpath", "-buildvcs=true", "./cmd/allot")
	u.wantText(u.succeed(u.path("bin/allot"), "--version"), releaseTag)

	u.write("app/main.go", clientProgram)
	u.write("app/go.sum", u.read("allot/go.sum"))
	app := u.path("app")
	u.in(app, "go", "mod", "init", "app")
	u.in(app, "go", "mod", "edit", "-require", modulePath+"@v0.0.0", "-replace", modulePath+"="+clone)
	u.in(app, "CGO_ENABLED=0", "go", "build", "-mod=mod", "-trimpath", "-buildvcs=false")
	u.wantText(u.succeed(u.path("app/app"), api), "10.0.0.3")

	linked := func(program string) string { return u.in(u.home, "go", "version", "-m", program) }
	server := []string{"hashicorp/raft", "bolt", "memberlist"}
	u.wantText(linked("bin/allot"), server...)
	modules := linked("app/app")
	u.wantText(modules, modulePath, "connectrpc.com/connect")
	for _, module := range server {
		if strings.Contains(modules, module) {
			t.Errorf("a program that uses the client links %s:\n%s", module, modules)
		}
	}
}

const clientProgram = `package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func main() {
	c, err := client.New(client.Config{Endpoints: os.Args[1:]})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	reply, err := c.Allocate(context.Background(), &allotv1.AllocateRequest{Subnet: "web", Owner: "vm-2"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply)
}
`

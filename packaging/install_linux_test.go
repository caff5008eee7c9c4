// Package packaging holds what "make dist" puts around the binary.
package packaging

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A shell runs scripts in a folder outside the checkout.
type shell struct {
	*testing.T
	dir string
	env []string
}

func newShell(t *testing.T, programs ...string) *shell {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && testserver.Required() {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	return &shell{t, t.TempDir(), append(os.Environ(), "CHECKOUT="+checkout, "LC_ALL=C", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")}
}

// run fails unless the script succeeds and prints each of want.
func (s *shell) run(script string, want ...string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	for _, text := range want {
		if !strings.Contains(string(out), text) {
			s.Errorf("%s printed no %q:\n%s", script, text, out)
		}
	}
	return string(out)
}

func (s *shell) demo(binary, version string) {
	s.Helper()
	s.run(binary+" version", version)
	s.run(binary+" demo", "$ tablefeed search")
	s.run(binary + " -c demo/connector.ini verify")
	s.run(binary+" -c demo/connector.ini search --json", `"reference":`)
}

func TestThePackageInstallsAndRuns(t *testing.T) {
	s := newShell(t, "make", "dpkg", "fakeroot", "systemd-sysusers", "systemd-tmpfiles", "systemd-analyze")
	deb := "tablefeed_1.2.3~rc1_" + runtime.GOARCH + ".deb"
	s.run(`make -C "$CHECKOUT" dist DIST="$PWD/dist" VERSION=v1.2.3-rc1 TARGETS=linux/` + runtime.GOARCH)
	s.run("cd dist; sha256sum -c SHA256SUMS", deb+": OK", "tablefeed_1.2.3-rc1_linux_"+runtime.GOARCH+": OK")
	for line := range strings.Lines(s.run("dpkg-deb -c dist/" + deb)) {
		if fields := strings.Fields(line); fields[1] != "root/root" || line[0] != 'l' && strings.Contains(fields[0][4:], "w") {
			t.Errorf("not root's alone: %s", line)
		}
	}

	// fakeroot remembers the owners, so the test needs no rights and uses none.
	const asRoot = "fakeroot -i owners -s owners "
	const dpkg = asRoot + `dpkg --root="$PWD/root" --log="$PWD/log" --force-script-chrootless --force-depends `
	s.run("touch owners; mkdir -p root/var/lib/dpkg root/etc; echo root:x:0:0::/root:/bin/sh >root/etc/passwd; echo root:x:0: >root/etc/group")
	s.run(dpkg + "-i dist/" + deb)
	user := strings.Split(s.run("grep ^tablefeed: root/etc/passwd", "nologin"), ":")
	s.run(asRoot+"stat -c '%n %u:%g %a' root/etc/tablefeed root/var/lib/tablefeed root/etc/default/tablefeed",
		"etc/tablefeed 0:"+user[3]+" 770", "lib/tablefeed "+user[2]+":"+user[3]+" 700", "default/tablefeed 0:0 600")
	s.run("test ! -e root/etc/systemd; test ! -e root/etc/tablefeed/connector.ini; readlink root/etc/tablefeed/state", "/var/lib/tablefeed")

	binary, err := elf.Open(filepath.Join(s.dir, "root/usr/bin/tablefeed"))
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary is not static")
	}
	s.demo("root/usr/bin/tablefeed", "v1.2.3-rc1")

	// Go answers SIGQUIT as it does a panic. 134 is death by SIGABRT, after which systemd restarts.
	s.run(`ulimit -c 0; mkfifo log.pipe
		env $(sed -n 's/^Environment=//p' root/usr/lib/systemd/system/tablefeed.service) root/usr/bin/tablefeed -c demo/connector.ini run 2>log.pipe &
		{ read -r started; kill -QUIT $!; cat >/dev/null; } <log.pipe
		wait $! || echo "status $?"`, "status 134")

	// systemd looks for the programs that a unit names.
	s.run(`sed "s|=/usr/bin/|=$PWD/root/usr/bin/|; s|=/bin/kill|=/bin/true|" root/usr/lib/systemd/system/tablefeed.service >tablefeed.service`)
	if out := s.run("systemd-analyze verify --man=no ./tablefeed.service"); strings.Contains(out, "tablefeed.service") {
		t.Error(out)
	}
	s.run("systemd-analyze security --offline=true --threshold=20 ./tablefeed.service")

	s.run("echo A=mine >>root/etc/default/tablefeed; echo mine >root/etc/tablefeed/connector.ini; echo mine >root/var/lib/tablefeed/state.db")
	s.run(dpkg + "-i dist/" + deb + "; grep A=mine root/etc/default/tablefeed")
	s.run(dpkg+"--purge tablefeed", "kept /var/lib/tablefeed")
	s.run("test ! -e root/usr/bin/tablefeed; test ! -e root/etc/default/tablefeed; grep mine root/etc/tablefeed/connector.ini; grep mine root/var/lib/tablefeed/state.db")
}

func TestGoInstallFromAGitURL(t *testing.T) {
	s := newShell(t, "git")
	s.env = append(s.env, "GIT_CONFIG_GLOBAL="+filepath.Join(s.dir, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file")
	s.run(`unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
		git config --global user.name test
		git config --global user.email test@localhost
		git config --global "url.file://$PWD/origin.insteadOf" https://github.com/tablefeed/tablefeed
		git init -q --bare origin
		git --git-dir=origin --work-tree="$CHECKOUT" add -A
		git --git-dir=origin --work-tree="$CHECKOUT" commit -qm release
		git --git-dir=origin tag v1.2.3`)
	// The user's module cache is only read, as a proxy. With the flags of "make dist"
	// the libraries need no second compilation, although they are in another folder.
	s.run(`GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)" GONOPROXY=github.com/tablefeed GOSUMDB=off \
		GOMODCACHE="$PWD/modules" GOBIN="$PWD/bin" CGO_ENABLED=0 \
		go install -modcacherw -trimpath -ldflags='-s -w' github.com/tablefeed/tablefeed/cmd/tablefeed@v1.2.3`)
	s.demo("bin/tablefeed", "v1.2.3")
}

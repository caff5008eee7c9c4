//go:build unix

package testserver

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// watchdogScript waits for the end of its input, which comes when this process dies
// in whatever way. It then ends the server's process group and deletes the folder.
const watchdogScript = `read -r line; kill -"$1" -"$2"; sleep 1; rm -rf "$3"`

// A process is a program in a process group of its own, which cannot outlive ours.
type process struct {
	pid  int
	quit syscall.Signal
	done chan struct{}
	err  error // valid once done is closed
}

func (s *Server) spawn(command []string, quit syscall.Signal) (*process, error) {
	owner, err := serverUser()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(s.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	server := exec.CommandContext(context.Background(), command[0], command[1:]...)
	server.Env = s.environment()
	server.Dir, server.Stdout, server.Stderr = s.dir, log, log
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: owner}
	if err := server.Start(); err != nil {
		return nil, err
	}
	p := &process{pid: server.Process.Pid, quit: quit, done: make(chan struct{})}

	watchdog := exec.CommandContext(context.Background(), "sh", "-c", watchdogScript,
		"watchdog", strconv.Itoa(int(quit)), strconv.Itoa(p.pid), s.dir)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if _, err = watchdog.StdinPipe(); err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		_ = server.Wait()
		return nil, err
	}
	go func() {
		defer close(p.done)
		p.err = server.Wait()
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
	}()
	return p, nil
}

func (p *process) stop() { p.end(p.quit) }

// crash kills the server and its workers with no chance to tidy up.
func (p *process) crash() {
	if p.ended() {
		return
	}
	// PostgreSQL's workers leave the process group. Where there is no /proc to list
	// them, they exit by themselves once they notice.
	_ = syscall.Kill(p.pid, syscall.SIGSTOP)
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.pid))
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	p.end(syscall.SIGKILL)
}

func (p *process) end(signal syscall.Signal) {
	if !p.ended() {
		_ = syscall.Kill(-p.pid, signal)
		<-p.done
	}
}

// ended reports whether the id may be another process's by now.
func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// serverUser is nobody if we are root, as whom most servers refuse to run, and otherwise nil.
func serverUser() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	var uid, gid int64 // negative on macOS
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &uid, &gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, err
}

// handOver gives the folder and its contents to the user that servers run as.
func handOver(dir string) error {
	owner, err := serverUser()
	if owner == nil || err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	})
}

package testserver

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
)

// RabbitMQ returns the amqp:// URL of a virtual host on the shared server, which is
// deleted when the test ends.
func RabbitMQ(t testing.TB) string {
	t.Helper()
	server, name := sharedURL(t, "rabbitmq"), freshName()
	api, amqpURL, err := secondPort(server, "management")
	require(t, err)
	amqpURL.Path = "/" + name
	api.Scheme, api.Path = "http", "/api/vhosts/"+name
	// Whoever creates a virtual host is granted everything in it.
	require(t, request(t.Context(), http.MethodPut, api.String(), ""))
	t.Cleanup(func() {
		if err := request(context.Background(), http.MethodDelete, api.String(), ""); err != nil {
			t.Errorf("delete virtual host %s: %v", name, err)
		}
	})
	return amqpURL.String()
}

// MemoryAlarm raises or clears the alarm with which RabbitMQ blocks its publishers.
func (s *Server) MemoryAlarm(ctx context.Context, raised bool) error {
	watermark := 0.4
	if raised {
		watermark = 0
	}
	// Asking for the alarms waits until the change has been announced.
	script := fmt.Sprintf(`ok = rpc:call(%[1]s, vm_memory_monitor, set_vm_memory_high_watermark, [%.1[2]f]),
		%[3]t = [] =/= rpc:call(%[1]s, rabbit_alarm, get_alarms, []), halt().`, rabbitNode, watermark, raised)
	erl := exec.CommandContext(ctx, "erl", "-noinput", "-sname", freshName()+"@localhost", "-dist_listen", "false", "-eval", script)
	erl.Dir, erl.Env = s.dir, s.environment()
	if out, err := erl.CombinedOutput(); err != nil {
		return fmt.Errorf("set the memory alarm: %w\n%s", err, out)
	}
	return nil
}

const rabbitNode = "rabbit@localhost"

const rabbitSettings = `listeners.tcp.1 = %[1]s:%[2]d
management.tcp.ip = %[1]s
management.tcp.port = %[3]d
default_user = %[4]s
default_pass = %[5]s
log.console = true
log.console.level = warning
log.file = false
`

func rabbitmqRecipe(s *Server) (recipe, error) {
	program, err := find("rabbitmq")
	management, distribution, unused := s.otherPorts[0], s.otherPorts[1], s.otherPorts[2]
	return recipe{
		url: s.databaseURL("amqp", "", "management="+strconv.Itoa(management)),
		files: map[string]string{
			"rabbitmq.conf": fmt.Sprintf(rabbitSettings, loopback, s.port, management, administrator, s.password),
			"plugins":       "[rabbitmq_management].\n",
		},
		// A node that has its name from the start, and a fixed port, needs no epmd: a
		// daemon that would outlive us.
		command: []string{program, "-noinput", "-sname", rabbitNode},
		env: []string{
			fmt.Sprintf("ERL_AFLAGS=-start_epmd false -erl_epmd_port %d -setcookie %s -kernel inet_dist_use_interface {127,0,0,1}", distribution, s.password),
			"ERL_EPMD_PORT=" + strconv.Itoa(unused),
			"ERL_CRASH_DUMP_SECONDS=0",
			"LANG=C.UTF-8",
			"RABBITMQ_NODENAME=" + rabbitNode,
			"RABBITMQ_ALLOW_INPUT=true", // The script then becomes the server, and does not fork it.
			"RABBITMQ_SCHEDULER_BIND_TYPE=u",
			"RABBITMQ_CONF_ENV_FILE=" + s.path("none"),
			"RABBITMQ_ADVANCED_CONFIG_FILE=" + s.path("none.config"),
			"RABBITMQ_CONFIG_FILE=" + s.path("rabbitmq.conf"),
			"RABBITMQ_ENABLED_PLUGINS_FILE=" + s.path("plugins"),
			"RABBITMQ_MNESIA_BASE=" + s.path("data"),
			"RABBITMQ_LOG_BASE=" + s.path("logs"),
		},
		quit: syscall.SIGKILL,
		ready: func(ctx context.Context, serverURL string) error {
			api, _, err := secondPort(serverURL, "management")
			if err != nil {
				return err
			}
			// The AMQP port opens last, once the queues are recovered.
			api.Scheme, api.Path = "http", "/api/health/checks/port-listener/"+strconv.Itoa(s.port)
			return request(ctx, http.MethodGet, api.String(), "")
		},
	}, err
}

// secondPort splits a broker's URL, whose query names a second port, into one URL for each port.
func secondPort(serverURL, key string) (second, first *url.URL, err error) {
	if first, err = url.Parse(serverURL); err != nil {
		return nil, nil, err
	}
	port := first.Query().Get(key)
	if port == "" {
		return nil, nil, fmt.Errorf("%s must end with ?%s=PORT", first.Redacted(), key)
	}
	first.RawQuery = ""
	return &url.URL{User: first.User, Host: net.JoinHostPort(first.Hostname(), port)}, first, nil
}

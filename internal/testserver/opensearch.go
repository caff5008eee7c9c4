package testserver

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// OpenSearch returns the address of a server and the name of an index that does not
// exist yet. Every index whose name starts with it is dropped when the test ends.
func OpenSearch(t testing.TB) (url, index string) {
	t.Helper()
	url, index = strings.TrimSuffix(sharedURL(t, "opensearch"), "/"), freshName()
	t.Cleanup(func() {
		if err := request(context.Background(), http.MethodDelete, url+"/"+index+"*?expand_wildcards=all", ""); err != nil {
			t.Errorf("drop index %s: %v", index, err)
		}
	})
	return url, index
}

const opensearchSettings = `discovery.type: single-node
network.host: %s
http.port: %d
transport.port: 0
path.data: %q
path.logs: %q
cluster.routing.allocation.disk.threshold_enabled: false
`

const opensearchLogging = `appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d %p %c{1} %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
`

// jvmOptionsIntoHome matches the options that would write into the installation.
var jvmOptionsIntoHome = regexp.MustCompile(`(?m)^.*(logs/|HeapDump).*$`)

func opensearchRecipe(s *Server) (recipe, error) {
	program, err := find("opensearch")
	if err != nil {
		return recipe{}, err
	}
	home := filepath.Dir(filepath.Dir(program))
	jvmOptions, err := os.ReadFile(filepath.Join(home, "config/jvm.options"))
	if err != nil {
		return recipe{}, err
	}
	// The server insists on this folder, and conda-forge's package lacks it.
	if err := os.MkdirAll(filepath.Join(home, "plugins"), 0o755); err != nil {
		return recipe{}, err
	}
	java := "-Xms512m -Xmx512m"
	if !s.options.Durable {
		java += " -XX:TieredStopAtLevel=1" // A test ends before the optimising compiler pays.
	}
	env := []string{
		"OPENSEARCH_PATH_CONF=" + s.path("config"), "OPENSEARCH_TMPDIR=" + s.path("tmp"),
		"OPENSEARCH_JAVA_OPTS=" + java,
	}
	for _, jvm := range []string{filepath.Join(home, "../../lib/jvm"), os.Getenv("JAVA_HOME")} {
		if _, err := os.Stat(jvm); err == nil {
			env = append(env, "OPENSEARCH_JAVA_HOME="+jvm)
			break
		}
	}
	return recipe{
		url: "http://" + s.address(),
		files: map[string]string{
			"config/opensearch.yml":    fmt.Sprintf(opensearchSettings, loopback, s.port, s.path("data"), s.path("logs")),
			"config/log4j2.properties": opensearchLogging,
			"config/jvm.options":       jvmOptionsIntoHome.ReplaceAllString(string(jvmOptions), ""),
			"tmp/.keep":                "",
		},
		command: []string{program},
		env:     env,
		quit:    syscall.SIGKILL,
		ready: func(ctx context.Context, url string) error {
			return request(ctx, http.MethodGet, url+"/_cluster/health?wait_for_status=yellow", "")
		},
	}, nil
}

// request is an error unless the answer is a success. The key may be empty.
func request(ctx context.Context, method, url, key string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	req.Close = true // An idle connection would show as a leaked goroutine.
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, req.URL.Redacted(), resp.Status)
	}
	return nil
}

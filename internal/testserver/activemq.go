package testserver

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// ActiveMQ returns the addresses of the shared server, each with a name and password,
// and a prefix that makes the names of the test's queues and topics unique.
//
// The user "reader" has the same password and may not send. A queue whose name ends
// with ".small" holds 64 kB, and then makes its producers wait.
func ActiveMQ(t testing.TB) (stompURL, openWireURL, prefix string) {
	t.Helper()
	stompURL, openWireURL, err := ActiveMQURLs(sharedURL(t, "activemq"))
	require(t, err)
	return stompURL, openWireURL, freshName() + "."
}

// ActiveMQURLs splits the URL of an ActiveMQ Server. The second is for a JMS connection factory.
func ActiveMQURLs(serverURL string) (stompURL, openWireURL string, err error) {
	openWire, stomp, err := secondPort(serverURL, "openwire")
	if err != nil {
		return "", "", err
	}
	password, _ := stomp.User.Password()
	login := url.Values{"jms.userName": {stomp.User.Username()}, "jms.password": {password}}
	return stomp.String(), "tcp://" + openWire.Host + "?" + login.Encode(), nil
}

// ActiveMQClassPath is the class path for a Java program that uses ActiveMQ's JMS client.
func ActiveMQClassPath(t testing.TB) string {
	t.Helper()
	require(t, Installed("activemq"))
	return filepath.Join(activemqHome, "lib", "*")
}

const activemqHome = "/usr/share/activemq"

const activemqSettings = `<beans xmlns="http://www.springframework.org/schema/beans"
  xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="test" useJmx="false" dataDirectory="data">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="*.small" memoryLimit="64kb">
        <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
      </policyEntry>
    </policyEntries></policyMap></destinationPolicy>
    <persistenceAdapter><kahaDB directory="data/kahadb" journalDiskSyncStrategy="%[6]s"/></persistenceAdapter>
    <plugins>
      <simpleAuthenticationPlugin><users>
        <authenticationUser username="%[4]s" password="%[5]s" groups="all,writers"/>
        <authenticationUser username="reader" password="%[5]s" groups="all"/>
      </users></simpleAuthenticationPlugin>
      <authorizationPlugin><map><authorizationMap><authorizationEntries>
        <authorizationEntry queue=">" read="all" write="writers" admin="all"/>
        <authorizationEntry topic=">" read="all" write="writers" admin="all"/>
      </authorizationEntries></authorizationMap></map></authorizationPlugin>
    </plugins>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://%[1]s:%[3]d"/>
      <transportConnector name="stomp" uri="stomp://%[1]s:%[2]d"/>
    </transportConnectors>
  </broker>
</beans>
`

func activemqRecipe(s *Server) (recipe, error) {
	java, err := find("activemq")
	command, sync := []string{java, "-Xmx512m", "-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + s.dir}, "always"
	if !s.options.Durable {
		command, sync = append(command, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"), "never"
	}
	openWire := s.otherPorts[0]
	return recipe{
		url: s.databaseURL("stomp", "", "openwire="+strconv.Itoa(openWire)),
		files: map[string]string{
			"conf/activemq.xml": fmt.Sprintf(activemqSettings, loopback, s.port, openWire, administrator, s.password, sync),
			"conf/log4j.properties": "log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\n" +
				"log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n",
		},
		command: append(command, "-Dactivemq.home="+activemqHome, "-Dactivemq.base="+s.dir, "-Dactivemq.classpath="+s.path("conf"),
			"-jar", filepath.Join(activemqHome, "bin/activemq.jar"), "start", "xbean:activemq.xml"),
		quit: syscall.SIGKILL,
		// The port opens early, but nothing is answered until the store is recovered.
		ready: func(ctx context.Context, _ string) error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address())
			if err != nil {
				return err
			}
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			fmt.Fprintf(conn, "CONNECT\nlogin:%s\npasscode:%s\n\n\x00DISCONNECT\n\n\x00", administrator, s.password)
			_, err = fmt.Fscanf(conn, "CONNECTED\n")
			return err
		},
	}, err
}

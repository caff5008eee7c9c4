package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	hook = "[Hook]\nType=file\nPath=f\n"
	// withHub ends inside [EventHub].
	withHub = onlyBroker + hook + "[EventHub]\n"
	// withService ends inside the section of its one service.
	withService = onlyBroker + hook + "[Services]\n0=restock\n[Restock]\n"
	// taskList needs the name of its one task.
	taskList = "[FetchTasks]\nConnectionString=sqlite:db\nEventTableType=add\nDeleteEventSql=DELETE FROM e WHERE @Clause\nPrimaryKeys=id\nSQL=SELECT id FROM e\n0="
)

func mustLoadWithBrokers(t *testing.T, text string) *Config {
	t.Helper()
	c, err := loadWithBrokers(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEventHub(t *testing.T) {
	const example = "M3:MITMAS:U,ADCSupInv,M3_CONO=ITNO:ADC_TotalAmount=ITNO,DIM2:{DIVI}Acl;"
	c := mustLoadWithBrokers(t, taskList+"Orders\n[Orders]\nacls=Sales\n"+withHub+"Broker=b\nSink=hook\nUsername=hub\nSubscriptions="+example+`
Password=hunter2
Language=en
[ADCSupInv]
ACLs=AAAAcl, Team B
[Open]
ACLs=
`)
	want := &EventHub{
		Broker: "B", Queue: "tablefeed.eventhub", Sinks: []string{"Hook"}, Username: "hub", Subscriptions: example,
		ACLs: map[string][]string{"orders": {"Sales"}, "adcsupinv": {"AAAAcl", "Team B"}, "open": nil},
	}
	if diff := cmp.Diff(want, c.EventHub); diff != "" || c.Sinks["Hook"].Settings == nil {
		t.Error(diff, c.Sinks)
	}
	if diff := cmp.Diff([]string{"skipped settings of [EventHub] that mean nothing to tablefeed: Password, Language"}, c.Notes); diff != "" {
		t.Error(diff)
	}
}

func TestEmptyEventHubTakesTheBrokerThatReads(t *testing.T) {
	c := mustLoadWithBrokers(t, "[Connector]\nRunAsUser=feed\n[Out]\nType=outlet\n"+withHub)
	want := &EventHub{Broker: "B", Queue: "tablefeed.eventhub", Username: "feed", ACLs: map[string][]string{}}
	if diff := cmp.Diff(want, c.EventHub); diff != "" {
		t.Error(diff)
	}
}

func TestServicesAndUsers(t *testing.T) {
	c := mustLoadWithBrokers(t, onlyBroker+hook+`[Services]
1=Audit
0=restock
[Restock]
Sink=hook
AllowUsers=inventory,ann
[Audit]
Sink=Hook
[Unlisted]
Sink=Hook
AllowUsers=ann
[Users]
Number=2
0=inventory
1=ann
[inventory]
BearerToken=token
[ann]
Password=word
[gone]
Password=word
`)
	wantServices := []Service{
		{Name: "Restock", Sinks: []string{"Hook"}, AllowUsers: []string{"inventory", "ann"}},
		{Name: "Audit", Sinks: []string{"Hook"}, AllowUsers: []string{"Administrator"}},
	}
	wantUsers := []User{{Name: "inventory", BearerToken: "token"}, {Name: "ann", Password: "word"}}
	if diff := cmp.Diff(wantServices, c.Services) + cmp.Diff(wantUsers, c.Users); diff != "" || c.Sinks["Hook"].Settings == nil {
		t.Error(diff, c.Sinks)
	}
}

func TestOtherSectionsMayHaveTheNamesOfLists(t *testing.T) {
	for _, name := range []string{"Users", "Services", "EventHub"} {
		for _, text := range []string{
			taskList + "NAME\n[NAME]\n",
			taskList + "A\n[A]\n[NAME]\nSQL=SELECT 'taken off the list'\n",
			taskList + "A\n[A]\nSubTables=NAME\n[NAME]\nSQL=SELECT 1\nJoinOn=a=b\n",
			"[NAME]\nType=queue\nURL=amqp://b\n",
			onlyBroker + "DefaultReadQueue=in\nDocuments=NAME\n[NAME]\nRead=true\n",
		} {
			text = strings.ReplaceAll(text, "NAME", name)
			if c, err := loadWithBrokers(t, text); err != nil || c.EventHub != nil {
				t.Errorf("%v in\n%s", err, text)
			}
		}
	}
}

func TestMistakesInHubServicesAndUsers(t *testing.T) {
	const user = onlyBroker + "[Users]\n0=ann\n[ann]\n"
	for _, test := range []struct{ text, want string }{
		{"[EventHub]\n", "[EventHub] Broker: there is no broker"},
		{"[EventHub]\nServer=hub:20005\n", "[EventHub] Server: events come from a broker here; remove this, add a section with Type=amqp and URL=amqp://HOST:5672/, and name it in Broker"},
		{"[C]\nType=queue\nURL=u\n" + withHub, "[EventHub] Broker: is missing, and there are several brokers; set it to C or B"},
		{withHub + "Broker=Hook", "[EventHub] Broker: [Hook] is not a broker from which"},
		{withHub + "Broker=Out\n[Out]\nType=outlet", "[EventHub] Broker: [Out] is not a broker from which"},
		{withHub + "Broker=Rabbit", `[EventHub] Broker: "Rabbit" names no section`},
		{"[B]\nType=queue\n[EventHub]\n", "[B] URL: is missing"},
		{withHub + "Sink=B", "[EventHub] Sink: [B] is a broker"},
		{withHub + "Sink=Bad\n[Bad]\nType=file", "[Bad] Path: is missing"},
		{withHub + "Queue=amq.mine", "[EventHub] Queue: starts with amq."},
		{withHub + "Queue=" + strings.Repeat("q", 256), "[EventHub] Queue: is longer"},
		{onlyBroker + "DefaultWriteQueue=q\nDocuments=D\n[D]\nWrite=true\n[EventHub]\nQueue=q", "[EventHub] Queue: is also a queue of the broker's documents"},
		{withHub + "Subscription=x", "[EventHub] Subscription: unknown key; did you mean Subscriptions?"},
		{withHub + "ACLs=x", "[EventHub] ACLs: is not a setting of this section; move it to a section named after a document type"},
		{withHub + "[Invoice]\nACLs=${TABLEFEED_UNSET}", "[Invoice] ACLs: the environment has no"},
		{onlyBroker + "[EventsHub]\nSubscriptions=x", "[EventsHub]: unknown section; did you mean [EventHub]?"},

		{withService, "[Restock] Sink: is missing"},
		{withService + "Sink=B", "[Restock] Sink: [B] is a broker"},
		{withService + "Sink=Restock", "[Restock] Sink: names its own section"},
		{withService + "Sink=Hook\nAllowUser=ann", "[Restock] AllowUser: unknown key; did you mean AllowUsers?"},
		{onlyBroker + "AllowUsers=ann", "[B] AllowUsers: is not a setting of this section; move it to the section of a service"},
		{onlyBroker + "[Services]\n0=Restock", `[Services] 0: "Restock" names no section; add [Restock]`},
		{onlyBroker + hook + "[Services]\n0=Hook", "[Services] 0: [Hook] has another meaning already; give the service a section of its own"},
		{onlyBroker + "[Service]\n0=Restock", "[Service]: unknown section; did you mean [Services]?"},
		{onlyBroker + "[Users]\n1=ann\n[ann]", "[Users] 1: the list has no user 0"},
		{onlyBroker + "[Users]\nann=hunter2", "[Users]: line 5 is not part of the list; write 0=Name"},
		{taskList + "Users\n[Users]\n0=ann", "[Users]: is a task, a sub-table, a sink or a document, so it cannot also list the users"},
		{user + "Password=hunter2\nBearerToken=hunter2", "[ann] BearerToken: cannot be set beside Password"},
		{strings.ReplaceAll(user, "ann", "a:n") + "Password=hunter2", "[a:n] Password: basic authentication cannot send a name with a colon"},
	} {
		c, err := loadWithBrokers(t, test.text)
		if problems, _ := errors.AsType[Problems](err); len(problems) != 1 || !strings.HasPrefix(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got  %v\nwant %s", err, test.want)
		}
		if c.EventHub != nil || strings.HasPrefix(test.text, withService) && !c.Services[0].Broken {
			t.Errorf("%s: usable all the same", test.want)
		}
	}
}

func TestMisspeltACLsIsNamed(t *testing.T) {
	if _, err := loadWithBrokers(t, withHub+"[Invoice]\nACL=x"); err == nil || err.Error() != "[Invoice] ACL: unknown key; did you mean ACLs?" {
		t.Error(err)
	}
}

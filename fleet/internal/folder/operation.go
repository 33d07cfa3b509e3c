package folder

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"

	"edged/fleet/internal/archive"
	"edged/fleet/internal/webhook"
	"edged/internal/tomlfile"
)

const maxWebhooks = 16

// Operation is the optional part of the settings.
type Operation struct {
	Database    string   // a postgres:// URL, or empty for SQLite
	Brokers     []Broker // empty for the embedded one
	Controllers []string // the HTTPS address of each, where there are several
	Address     string   // that of this one
	Retention   archive.Retention
	Webhooks    []webhook.Hook
	// A certificate and key that browsers trust, or else empty.
	PublicCertificate, PublicKey string
}

// Broker is one node of an external broker. Only those of a NATS cluster have more than an MQTT address.
type Broker struct{ MQTT, NATS, Route Listen }

func (f *Folder) parseOperation(top *tomlfile.Table) {
	f.Database = top.String("database", "")
	if f.Database != "" && !strings.HasPrefix(f.Database, "postgres://") && !strings.HasPrefix(f.Database, "postgresql://") {
		top.Refuse("database", "must be a URL such as postgres://edged@db.example.com/fleet, or be left out for SQLite")
	}
	for _, text := range texts(top, "controllers") {
		f.Controllers = append(f.Controllers, dialable(top, "controllers", text).String())
	}
	if top.Has("address") {
		f.Address = dialable(top, "address", top.String("address", "")).String()
	}
	if len(f.Controllers) > 1 && f.Database == "" {
		top.Refuse("controllers", "need a database that they share: set database")
	}
	for _, table := range top.Tables("broker") {
		b := Broker{MQTT: dialable(table, "mqtt", table.String("mqtt", ""))}
		if table.Has("nats") || table.Has("route") {
			b.NATS, b.Route = dialable(table, "nats", table.String("nats", "")), dialable(table, "route", table.String("route", ""))
		}
		f.Brokers = append(f.Brokers, b)
	}

	const longest = 20 * 366 * 24 * time.Hour
	keep, usual := top.Table("retention"), archive.DefaultRetention
	f.Retention.Full = keep.Duration("full", usual.Full, time.Hour, 31*24*time.Hour)
	f.Retention.FiveMinutes = keep.Duration("five_minutes", max(usual.FiveMinutes, f.Retention.Full), f.Retention.Full, longest)
	f.Retention.Hourly = keep.Duration("hourly", max(usual.Hourly, f.Retention.FiveMinutes), f.Retention.FiveMinutes, longest)

	https := top.Table("https")
	if f.PublicCertificate, f.PublicKey = f.file(https, "certificate"), f.file(https, "key"); (f.PublicCertificate == "") != (f.PublicKey == "") {
		https.Refuse("certificate", "and key go together: give both")
	}
	for _, table := range top.Tables("webhook") {
		f.addWebhook(table)
	}
}

func (f *Folder) addWebhook(table *tomlfile.Table) {
	hook := webhook.Hook{URL: table.String("url", ""), SecretFile: f.file(table, "secret_file"), Actions: texts(table, "actions")}
	if address, err := url.Parse(hook.URL); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		table.Refuse("url", "must start with https:// or http://")
	}
	for i, pattern := range hook.Actions {
		hook.Actions[i] = strings.ToLower(pattern)
		if _, err := path.Match(pattern, ""); err != nil {
			table.Refuse("actions", "has %.40q, which is not a pattern such as rollout.*", pattern)
		}
	}
	if len(hook.Actions) == 0 {
		hook.Actions = []string{"rollout.*"}
	}
	for _, other := range f.Webhooks {
		if other.URL == hook.URL {
			table.Refuse("url", "is given twice: list all its actions in one table")
		}
	}
	if f.Webhooks = append(f.Webhooks, hook); len(f.Webhooks) > maxWebhooks {
		table.Refuse("url", "is one too many: the limit is %d webhooks", maxWebhooks)
	}
}

// texts takes a lone value as a list of one.
func texts(table *tomlfile.Table, key string) (list []string) {
	values, isList := table.Value(key).([]any)
	if !isList && table.Has(key) {
		values = []any{table.Value(key)}
	}
	for _, value := range values {
		list = append(list, strings.TrimSpace(fmt.Sprint(value)))
	}
	return list
}

func dialable(table *tomlfile.Table, key, text string) Listen {
	address, err := ParseListen(text)
	if err != nil || address.Host == "" || address.Port == 0 {
		table.Refuse(key, "must be HOST:PORT, not %.80q", text)
	}
	return address
}

// file resolves a path against the fleet's folder.
func (f *Folder) file(table *tomlfile.Table, key string) string {
	name := table.String(key, "")
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return f.Path(name)
}

// OwnAddress is where the other controllers reach this one, unless the settings say otherwise.
// It leaves out the advertised hosts, which may stand for all of them.
func (f Folder) OwnAddress() string { return f.HTTP.on(Folder{}.Hosts(f.HTTP)[0]) }

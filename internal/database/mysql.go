package database

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// mysqlVerification holds the TLS settings that the driver's own form lacks.
type mysqlVerification struct {
	authority string // a PEM file
	anyName   bool   // VERIFY_CA: the certificate need not name the host
}

// mysqlTLSModes maps the ssl-mode of MySQL's own clients to the driver's tls.
var mysqlTLSModes = map[string]string{
	"disabled": "false", "preferred": "preferred", "required": "skip-verify", "verifyca": "true", "verifyidentity": "true",
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

func (s settings) mysql(dir string) (Target, error) {
	if port, err := strconv.ParseUint(cmp.Or(s.port, "3306"), 10, 16); err != nil || port == 0 || strings.Contains(s.host, ",") {
		return Target{}, errors.New("MySQL takes one host, and a port from 1 to 65535")
	}
	address := "tcp(" + net.JoinHostPort(cmp.Or(s.host, "127.0.0.1"), cmp.Or(s.port, "3306")) + ")"
	var verify mysqlVerification
	var mode string
	for name := range s.parameters {
		value := s.parameters.Get(name)
		switch key := withoutSeparators.Replace(strings.ToLower(name)); {
		case key == "user":
			s.user = value
		case key == "password":
			s.password = value
		case key == "socket":
			address = "unix(" + resolve(value, dir) + ")"
		case key == "sslca":
			verify.authority = resolve(value, dir)
		case key == "sslmode":
			mode = withoutSeparators.Replace(strings.ToLower(value))
		case strings.HasPrefix(key, "ssl"):
			return Target{}, errors.New("the only TLS settings for MySQL are ssl-mode and ssl-ca")
		default:
			continue
		}
		s.parameters.Del(name)
	}
	if verify.authority != "" && mode != "disabled" && mode != "verifyidentity" && s.parameters.Get("tls") != "true" {
		mode = "verifyca"
	}
	if mode != "" {
		if mysqlTLSModes[mode] == "" {
			return Target{}, errors.New("unknown ssl-mode; use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
		}
		s.parameters.Set("tls", mysqlTLSModes[mode])
		verify.anyName = mode == "verifyca"
	}
	// The leading @ keeps one in the address from being taken for the end of a sign-in.
	t, err := parseMySQL("@" + address + "/?" + s.parameters.Encode())
	if err != nil {
		return Target{}, err
	}
	t.user, t.password, t.database, t.verify = s.user, s.password, s.database, verify
	return t, nil
}

// parseMySQL reads the driver's form: user:password@tcp(host:port)/database.
func parseMySQL(dsn string) (Target, error) {
	// The driver panics on this parameter of its old versions.
	if tail := dsn[strings.LastIndexByte(dsn, '/')+1:]; strings.Contains(tail, "?strict=") || strings.Contains(tail, "&strict=") {
		return Target{}, errors.New("the parameter strict is obsolete; remove it")
	}
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil || !strings.HasPrefix(cfg.Net, "tcp") && cfg.Net != "unix" {
		return Target{}, errors.New("malformed MySQL settings; write mysql://user:password@host:port/database or user:password@tcp(host:port)/database, and check the values of any parameters")
	}
	t := Target{Dialect: MySQL, address: cfg.Addr, database: cfg.DBName, user: cfg.User, password: cfg.Passwd}
	cfg.User, cfg.Passwd, cfg.DBName = "", "", ""
	t.dsn = cfg.FormatDSN()
	return t, nil
}

// mysqlSession runs after the user's own settings. It makes TIMESTAMP arrive in
// UTC, and lets every date that a column can hold be named as a key. MariaDB
// would otherwise rewrite a long IN list as a subquery, with other rules of comparison.
const mysqlSession = `SET time_zone = '+00:00', autocommit = 1, sql_auto_is_null = 0, character_set_results = utf8mb4,
	sql_mode = CONCAT(REPLACE(REPLACE(REPLACE(@@sql_mode, 'NO_ZERO_DATE', ''), 'NO_ZERO_IN_DATE', ''), 'TRADITIONAL', ''), ',ALLOW_INVALID_DATES')
	/*M!100318 , in_predicate_conversion_threshold = 0 */`

type mysqlConnector struct{ driver.Connector }

func newMySQLConnector(t Target, o Options) (driver.Connector, error) {
	cfg, err := mysqlConfig(t, o)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(cfg)
	return mysqlConnector{connector}, err
}

// mysqlConfig overrides whatever in the user's settings would change how values arrive.
func mysqlConfig(t Target, o Options) (*mysql.Config, error) {
	cfg, err := mysql.ParseDSN(t.dsn)
	if err != nil {
		return nil, err
	}
	cfg.User, cfg.Passwd, cfg.DBName = t.user, t.password, t.database
	cfg.ParseTime, cfg.MultiStatements, cfg.InterpolateParams, cfg.ColumnsWithAlias, cfg.AllowAllFiles = false, false, false, false, false
	cfg.ClientFoundRows, cfg.CheckConnLiveness = true, true
	cfg.Timeout, cfg.ReadTimeout, cfg.WriteTimeout = cmp.Or(cfg.Timeout, o.Timeout), o.Timeout, o.Timeout
	cfg.Logger = &mysql.NopLogger{}
	cfg.ConnectionAttributes = cmp.Or(cfg.ConnectionAttributes, "program_name:tablefeed")
	cfg.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		return dialSocket(ctx, network, address, o.Timeout)
	}
	if cfg.TLSConfig == "" && cfg.Net != "unix" {
		cfg.TLSConfig = "preferred"
	}
	if cfg.TLS != nil {
		if err := t.verify.apply(cfg.TLS); err != nil {
			return nil, err
		}
	}
	if !strings.HasPrefix(cfg.Collation, "utf8mb4_") {
		cfg.Collation = ""
	}
	return cfg, cfg.Apply(mysql.Charset("utf8mb4", cfg.Collation), mysql.TinyInt1IsBool(false))
}

func (c mysqlConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, mysqlSession, nil); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (v mysqlVerification) apply(cfg *tls.Config) error {
	if v.authority != "" {
		pem, err := os.ReadFile(v.authority)
		if err != nil {
			return faultError{Denied, fmt.Errorf("ssl-ca: %w", err)}
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return faultError{Denied, fmt.Errorf("ssl-ca: %s holds no PEM certificate", v.authority)}
		}
	}
	if v.anyName {
		cfg.InsecureSkipVerify = true // the chain is verified below, without the name
		cfg.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: cfg.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			if _, err := state.PeerCertificates[0].Verify(options); err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			return nil
		}
	}
	return nil
}

version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - nilerr
    - noctx
    - rowserrcheck
    - sqlclosecheck
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    rowserrcheck:
      packages:
        - github.com/jmoiron/sqlx
    # Imports run one way: cmd, admin, connector, back ends, fetchtask, template, document.
    # In these rules the longest matching prefix decides.
    depguard:
      rules:
        document:
          list-mode: lax
          files: ["${config-path}/document/**", "!$test"]
          deny:
            - pkg: github.com/tablefeed/tablefeed
              desc: document imports nothing of ours
        template:
          list-mode: lax
          files: ["${config-path}/template/**", "!$test"]
          allow:
            - github.com/tablefeed/tablefeed/document
            - github.com/tablefeed/tablefeed/template
          deny:
            - pkg: github.com/tablefeed/tablefeed
              desc: of ours, template imports only document
        fetchtask:
          list-mode: lax
          files: ["${config-path}/fetchtask/**", "!$test"]
          allow:
            - github.com/tablefeed/tablefeed/document
            - github.com/tablefeed/tablefeed/fetchtask
            - github.com/tablefeed/tablefeed/template
          deny:
            - pkg: github.com/tablefeed/tablefeed
              desc: of ours, fetchtask imports only template and document
            - { pkg: database/sql, desc: fetchtask knows no database }
            - { pkg: github.com/go-sql-driver/mysql, desc: fetchtask knows no driver }
            - { pkg: github.com/jmoiron/sqlx, desc: fetchtask knows no driver }
            - { pkg: github.com/lib/pq, desc: fetchtask knows no driver }
            - { pkg: modernc.org/sqlite, desc: fetchtask knows no driver }
            - { pkg: gopkg.in/ini.v1, desc: fetchtask knows no INI }
        sinks:
          list-mode: lax
          files: ["${config-path}/internal/sink/*/**", "!$test"]
          deny:
            - pkg: github.com/tablefeed/tablefeed/internal/sink/
              desc: sinks never import each other
        below-connector:
          list-mode: lax
          files:
            - ${config-path}/document/**
            - ${config-path}/fetchtask/**
            - ${config-path}/internal/**
            - "!${config-path}/internal/admin/**"
            - ${config-path}/template/**
          deny:
            - pkg: github.com/tablefeed/tablefeed/connector
              desc: connector wires these packages together, so they cannot import it
        below-admin:
          list-mode: lax
          files: [$all, "!${config-path}/cmd/**", "!${config-path}/internal/admin/**"]
          deny:
            - pkg: github.com/tablefeed/tablefeed/internal/admin
              desc: only cmd imports admin
        below-cmd:
          list-mode: lax
          files: [$all, "!${config-path}/cmd/**"]
          deny:
            - pkg: github.com/tablefeed/tablefeed/cmd
              desc: nothing imports cmd
        product:
          list-mode: lax
          files: ["!$test", "!**/bench/**", "!**/torture/**", "!**/testserver/**", "!**/*test/**"]
          deny:
            - pkg: github.com/tablefeed/tablefeed/internal/testserver
              desc: test servers stay out of the product
  exclusions:
    rules:
      # Where the error of a Close matters, as after a write, the code checks it.
      - linters: [errcheck]
        text: "Error return value of .*(Close|Rollback). is not checked"

formatters:
  enable:
    - gofumpt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true

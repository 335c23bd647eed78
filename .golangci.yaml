version: "2"
run:
  build-tags: [netns, deploy, mutants]
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, intrange, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    # The direction of imports. docs/contributing.md has the map.
    depguard:
      rules:
        core:
          files: ["**/internal/core/**", "!$test"]
          list-mode: strict
          allow:
            - bytes$
            - cmp$
            - crypto/sha256$
            - encoding/
            - errors$
            - fmt$
            - maps$
            - math$
            - math/big$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - time$
            - github.com/paulmach/orb$
            - google.golang.org/protobuf/
            - github.com/onecab/onecab/pkg/api/
            - github.com/onecab/onecab/internal/core/
            - github.com/onecab/onecab/internal/wire/peerv1$
        client:
          files: ["**/pkg/**", "**/internal/wire/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/onecab/onecab/internal/wire/apierror$
            - github.com/onecab/onecab/internal/wire/transport$
          deny:
            - {pkg: github.com/onecab/onecab/internal/, desc: the client links neither tokens nor the peer protocol nor the server}
        base:
          files: ["**/internal/base/**", "**/internal/region/**", "!$test"]
          deny:
            - {pkg: github.com/onecab/onecab/internal/mesh, desc: a region works without its peers and its API}
            - {pkg: github.com/onecab/onecab/internal/server, desc: a region works without its peers and its API}
        mesh:
          files: ["**/internal/mesh/**", "**/internal/config/**", "**/internal/trust/**", "!$test"]
          deny:
            - {pkg: github.com/onecab/onecab/internal/server, desc: the server assembles these}
        server:
          files: ["**/internal/**", "!**/internal/lab/**", "!**/internal/cli/**", "!**/internal/testkit/**", "!$test"]
          deny:
            - {pkg: github.com/onecab/onecab/internal/lab, desc: the server links no tool}
            - {pkg: github.com/onecab/onecab/internal/cli, desc: the server links no tool}
            - {pkg: github.com/onecab/onecab/internal/testkit, desc: the server links no tool}
        tools:
          files: ["**/internal/lab/**", "**/internal/cli/**", "**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/onecab/onecab/internal/testkit, desc: the binary links no test helper}
    # What the seeded simulation runs must take time and tasks from a sched.Scheduler.
    forbidigo:
      forbid:
        - pattern: ^(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|New(Timer|Ticker))|context\.With(Cancel|Timeout|Deadline).*|sync\.WaitGroup|errgroup\..*|wake\.Sleep)$
          msg: use the scheduler, or take the time as an argument
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: internal/(core/|mesh/(peer|replication|reconcile|ownership)/|region/(dispatch|storage)/|region/payment/[a-z]+\.go|server/loops/)
      - linters: [forbidigo]
        path: _test\.go|mesh/peer/dial\.go
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/onecab/onecab]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

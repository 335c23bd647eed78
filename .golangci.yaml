version: "2"
run:
  build-tags: [netns, deploy, mutants]
linters:
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/onecab/onecab]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

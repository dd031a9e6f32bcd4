version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled, spelt, misspelt]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]

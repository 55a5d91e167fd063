version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    errcheck:
      # A stream's failure also reaches its Closed callback, that of a reply reaches OnEnd, and a buffer's writes cannot fail.
      exclude-functions:
        - (*example.com/eddy/stream.Stream).Write
        - (*example.com/eddy/stream.Stream).WriteString
        - (*example.com/eddy/stream.Stream).WriteBuffer
        - (*example.com/eddy/stream.Stream).WriteShared
        - (example.com/eddy/stream.Input).Forward
        - (example.com/eddy/web.Writer).Send
        - (example.com/eddy/web.Writer).Text
        - (example.com/eddy/web.Writer).Start
        - (example.com/eddy/web.Writer).Write
        - (example.com/eddy/web.Writer).WriteString
        - (example.com/eddy/web.Writer).End
        - (example.com/eddy/web.Call).Write
        - (example.com/eddy/web.Call).End
        - (*example.com/eddy/web.Remote).Send
        - (*example.com/eddy/web.Remote).Text
        - (*example.com/eddy/web.Remote).End
        - (*example.com/eddy/websocket.Conn).Send
        - (*example.com/eddy/websocket.Conn).Close
        - example.com/eddy/websocket.Upgrade
        - (*example.com/eddy/buffer.Buffer).Write
        - (*example.com/eddy/buffer.Buffer).WriteString
        - (*example.com/eddy/buffer.Buffer).WriteByte
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

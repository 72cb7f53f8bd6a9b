package daemon

import (
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/kinespan/kinespan/settings"
)

// NewLogger returns a logger that writes to standard error.
func NewLogger(s settings.Process) *zap.Logger {
	config := zap.NewProductionEncoderConfig()
	config.TimeKey, config.EncodeTime, config.EncodeDuration = "time", zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(config)
	if s.LogFormat == settings.LogConsole || s.LogFormat == "" && term.IsTerminal(int(os.Stderr.Fd())) {
		encoder = zapcore.NewConsoleEncoder(config)
	}
	level, _ := zapcore.ParseLevel(string(s.LogLevel)) // the settings have checked it
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level))
}

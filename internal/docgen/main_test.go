package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePagesAreUpToDate(t *testing.T) {
	for path, page := range pages {
		want, err := page()
		require.NoError(t, err)
		stored, err := os.ReadFile(root + path)
		require.NoError(t, err)
		assert.Equal(t, want, string(stored), "%s is stale: run `go generate ./internal/docgen`", path)
	}
}

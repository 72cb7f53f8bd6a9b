package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests hold the pages that are written by hand against each other and against the code.

var repository = os.DirFS(root)

// read returns the text of the files that match the patterns, other than tests, by path.
func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		names, err := fs.Glob(repository, pattern)
		require.NoError(t, err)
		require.NotEmpty(t, names, pattern)
		for _, name := range names {
			if !strings.HasSuffix(name, "_test.go") {
				text, err := fs.ReadFile(repository, name)
				require.NoError(t, err)
				texts[name] = string(text)
			}
		}
	}
	return texts
}

func manual(t *testing.T) map[string]string { return read(t, "*.md", "docs/*.md") }

func joined(texts map[string]string) string {
	var all strings.Builder
	for _, text := range texts {
		all.WriteString(text)
	}
	return all.String()
}

// find returns the first group of each match.
func find(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	for _, heading := range find(`(?m)^#+ (.*)`, codeBlock.ReplaceAllString(page, "")) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return all
}

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	texts := manual(t)
	for name, page := range texts {
		for _, link := range find(`\]\(([^):]+)\)`, codeBlock.ReplaceAllString(page, "")) {
			target, anchor, _ := strings.Cut(link, "#")
			if target == "" {
				target = path.Base(name)
			}
			target = path.Join(path.Dir(name), target)
			if _, err := fs.Stat(repository, target); assert.NoError(t, err, name) && anchor != "" {
				assert.Contains(t, anchors(texts[target]), anchor, "%s links to %s", name, link)
			}
		}
	}
}

func TestSettingsMetricsAndStateTablesExist(t *testing.T) {
	known := map[string]bool{"kinespan_write": true, "kinespan_install": true} // roles that the reader creates
	const names = `\b((?:KINESIS|SPANNER|RECORD|PIPELINE|HTTP|LOG|WORKER)_[A-Z_]*[A-Z]|kinespan_[a-z_]*[a-z])(?:[^\w.*]|\.\s)`
	for _, name := range find(names, joined(read(t, "docs/settings.md", "docs/metrics.md", "checkpoint/*.go"))) {
		known[name] = true
	}
	for page, text := range manual(t) {
		for _, name := range find(names, text) {
			assert.True(t, known[name], "%s names %s", page, name)
		}
	}
}

func TestFlagsExist(t *testing.T) {
	commands := joined(read(t, "cmd/kinespan/*.go")) + `"help"`
	for page, text := range manual(t) {
		typed := strings.Join(find("kinespan ((?:demo|check|ddl|status|reset|dead-letters|put|export) [^`|\n]*)", text), " ")
		if page == "docs/commands.md" || page == "docs/put-export.md" || page == "docs/beam.md" {
			typed += " " + strings.Join(find("`(--[^`]*)", text), " ")
		}
		for _, flag := range find(`--([a-z][a-z-]*)\b`, typed) {
			assert.True(t, strings.Contains(commands, `"`+flag+`"`), "%s names --%s", page, flag)
		}
	}
}

func TestTheRunbookQuotesTheDaemonsMessages(t *testing.T) {
	source := joined(read(t, "cmd/kinespan/*.go", "checkpoint/*.go", "internal/coordinator/*.go", "internal/database/*.go",
		"pipeline/*.go", "reader/*.go", "settings/*.go", "writer/*.go"))
	source = regexp.MustCompile(`(?m)^\s*//.*`).ReplaceAllString(source, "")
	quotes := find("`([^`]+)`", strings.Join(find(`(?m)^\| [12] \|([^|]*)`, joined(read(t, "docs/runbook.md"))), ""))
	require.NotEmpty(t, quotes)
	for _, quote := range quotes {
		assert.True(t, strings.Contains(source, quote), "no message has %q", quote)
	}
}

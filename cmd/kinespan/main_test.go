package main

import (
	"testing"

	"github.com/kinespan/kinespan/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

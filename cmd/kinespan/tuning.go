package main

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC has no buffers between 32 KiB and 1 MiB, where commits lie, and clears all of one for each use.
func init() {
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(1<<8, 1<<12, 1<<14, 1<<15, 1<<16, 1<<17, 1<<18, 1<<19, 1<<20, 1<<21))
}

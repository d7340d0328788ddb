#!/bin/sh
# Go builds a program that needs preemption by signal, a child, timers and a recovered fault.
set -eu
cat >main.go <<'END'
package main

import (
	"fmt"
	"os/exec"
	"runtime"
	"time"
)

func main() {
	go func() {
		for {
		}
	}()
	results := make(chan int)
	for i := 0; i < 1000; i++ {
		go func(n int) { time.Sleep(time.Millisecond); results <- n }(i)
	}
	sum := 0
	for i := 0; i < 1000; i++ {
		sum += <-results
	}
	runtime.GC()
	output, err := exec.Command("echo", "child").Output()
	fmt.Printf("%d %q %v\n", sum, output, err)
	defer func() { fmt.Println(recover()) }()
	var nowhere *int
	fmt.Println(*nowhere)
}
END
go build main.go
./main

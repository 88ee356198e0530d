package main

import "github.com/spf13/cobra"

func newOperatorCommands() []*cobra.Command { return nil }

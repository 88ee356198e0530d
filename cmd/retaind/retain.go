package main

import "github.com/spf13/cobra"

func newRetainCommand() *cobra.Command { return &cobra.Command{Use: "retain"} }

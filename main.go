// Command rmqtopo keeps a RabbitMQ topology as code: it lints it, traces messages
// through it, and plans and applies it without losing a message.
package main

import (
	"os"

	"github.com/rmqtopo/rmqtopo/cmd"
)

func main() { os.Exit(cmd.Main()) }

package client

var MessageID = messageID

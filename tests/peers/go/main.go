// Go's side of check_peers.py.
package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/bwmarrin/snowflake"
	"github.com/sony/sonyflake"
	sonyflake2 "github.com/sony/sonyflake/v2"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	sony  = must(sonyflake.New(sonyflake.Settings{MachineID: func() (uint16, error) { return 513, nil }}))
	sony2 = must(sonyflake2.New(sonyflake2.Settings{MachineID: func() (int, error) { return 513, nil }}))
	node  = must(snowflake.NewNode(513))
)

func report(way, format, text string) {
	fmt.Print(way, " ", format, " ", text, " ")
	switch format {
	case "sonyflake":
		id := must(strconv.ParseUint(text, 10, 64))
		made := time.Date(2014, 9, 1, 0, 0, 0, 0, time.UTC).Add(sonyflake.ElapsedTime(id))
		fmt.Println(made.UnixMilli(), sonyflake.MachineID(id), sonyflake.SequenceNumber(id))
	case "sonyflake2":
		id := must(strconv.ParseInt(text, 10, 64))
		fmt.Println(sony2.ToTime(id).UnixMilli(), sony2.Decompose(id)["machine"], sony2.Decompose(id)["sequence"])
	case "twitter":
		id := must(snowflake.ParseString(text))
		fmt.Println(id.Time(), id.Node(), id.Step())
	case "twitter/base58":
		id := must(snowflake.ParseBase58([]byte(text)))
		fmt.Println(id.Time(), id.Node(), id.Step())
	}
}

func main() {
	var format, text string
	for {
		if _, err := fmt.Scan(&format, &text); err != nil {
			break
		}
		report("read", format, text)
	}
	for range 100 {
		report("made", "sonyflake", fmt.Sprint(must(sony.NextID())))
		report("made", "sonyflake2", fmt.Sprint(must(sony2.NextID())))
		report("made", "twitter", node.Generate().String())
		report("made", "twitter/base58", node.Generate().Base58())
	}
}

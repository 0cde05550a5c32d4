// Checks with Porcupine that a history of registers, read as JSON from standard input, is linearizable.
package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

// A call reads, writes, or swaps if the register holds Expected. Values are unique.
type call struct {
	Key      string
	Kind     string
	Value    int64
	Expected int64
	// "done", "refused" or "unknown".
	Outcome    string
	BeganNanos int64
	EndedNanos int64
}

func step(state, input, _ any) (bool, any) {
	held, asked := state.(int64), input.(call)
	matches := asked.Kind == "write" || held == asked.Expected
	switch {
	case asked.Kind == "read":
		return held == asked.Value, held
	case asked.Outcome == "refused":
		return !matches, held
	case matches:
		return true, asked.Value
	default:
		return asked.Outcome == "unknown", held
	}
}

func main() {
	var calls []call
	if err := json.NewDecoder(os.Stdin).Decode(&calls); err != nil {
		fmt.Println(err)
		os.Exit(2)
	}
	byKey := map[string][]porcupine.Operation{}
	for _, asked := range calls {
		ended := asked.EndedNanos
		if asked.Outcome == "unknown" {
			// It may take effect at any later time, which includes after all else.
			ended = math.MaxInt64
		}
		operation := porcupine.Operation{Input: asked, Call: asked.BeganNanos, Return: ended}
		byKey[asked.Key] = append(byKey[asked.Key], operation)
	}
	model := porcupine.Model{Init: func() any { return int64(0) }, Step: step}
	for key, history := range byKey {
		if result := porcupine.CheckOperationsTimeout(model, history, time.Minute); result != porcupine.Ok {
			fmt.Printf("the history of %s is %s\n", key, result)
			os.Exit(1)
		}
	}
}

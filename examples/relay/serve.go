// Serves a simulated model through `conformal-monitor relay --decide`, and reports its labels.
//
//	go run serve.go http://127.0.0.1:9464 1000
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand"
	"net/http"
	"os"
	"strconv"
	"time"
)

type object = map[string]any

var client = http.Client{Timeout: 2 * time.Second} // In production, a part of the request's budget.

func post(url string, event object, reply any) error {
	body, _ := json.Marshal(event)
	request, err := http.NewRequest("POST", url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+os.Getenv("RELAY_TOKEN"))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode >= 300 {
		return fmt.Errorf("the relay answered %d: %s", response.StatusCode, body)
	}
	return json.Unmarshal(body, reply)
}

// decide gives the classes to serve, and whether the monitor will hear of them.
func decide(relay, id string, probs map[string]float64) ([]string, bool) {
	var decision struct {
		Output   []string
		Reported bool
	}
	if err := post(relay+"/v1/decide", object{"id": id, "model": "quiz", "probs": probs}, &decision); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return []string{"A", "B"}, false // Every class, which keeps any promise.
	}
	return decision.Output, decision.Reported
}

func main() {
	relay := os.Args[1]
	requests, _ := strconv.Atoi(os.Args[2])
	labels, misses := 0, 0
	for number := 0; number < requests; number++ {
		id, p, truth := fmt.Sprint("go-", number), rand.Float64(), "B"
		if rand.Float64() < p {
			truth = "A"
		}
		output, reported := decide(relay, id, map[string]float64{"A": p, "B": 1 - p})
		if reported && post(relay+"/v1/labels", object{"id": id, "label": truth}, new(any)) == nil {
			labels++
			misses++
			for _, class := range output {
				if class == truth {
					misses--
				}
			}
		}
	}
	fmt.Printf("{\"labels\": %d, \"misses\": %d}\n", labels, misses)
}

// Command user is a program outside the repository that uses both modules. It
// calls the fake through the library, and then through the given relay binary.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"regexp"

	"github.com/riotlimit/riotlimit"
	"github.com/riotlimit/riotlimit/contrib/riotprom"
	"github.com/riotlimit/riotlimit/limiter"
	"github.com/riotlimit/riotlimit/riottest"
)

const match = "/lol/match/v5/matches/EUW1_1"

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the library and the relay install and run")
}

func run(relayBinary string) error {
	fake, err := riottest.New(riottest.Config{})
	if err != nil {
		return err
	}
	registry := limiter.NewRegistry()
	client, err := riotlimit.Wrap(&http.Client{Transport: fake},
		riotlimit.WithKey("RGAPI-example"), riotlimit.WithRegistry(registry), riotlimit.WithHooks(riotprom.NewCollector(registry).Hooks()))
	if err != nil {
		return err
	}
	if err := get(client, "https://europe.api.riotgames.com"+match); err != nil {
		return err
	}

	relay := exec.Command(relayBinary, "-demo")
	relay.Env = []string{"PORT=0"}
	output, err := relay.StderrPipe()
	if err != nil {
		return err
	}
	if err := relay.Start(); err != nil {
		return err
	}
	defer relay.Process.Kill()
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return err
	}
	return get(http.DefaultClient, regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(line)+"/europe"+match)
}

func get(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	return nil
}

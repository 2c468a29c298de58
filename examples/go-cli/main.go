// Command wordfreq lists the most frequent words of its standard input.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"sort"
	"strings"
	"unicode"
)

var version = "unreleased"

func main() {
	top := flag.Int("top", 10, "how many words to list")
	showVersion := flag.Bool("version", false, "print the version")
	flag.Parse()
	if *showVersion {
		fmt.Println("wordfreq", version)
		return
	}

	counts := map[string]int{}
	scanner := bufio.NewScanner(os.Stdin)
	scanner.Split(bufio.ScanWords)
	for scanner.Scan() {
		if word := strings.TrimFunc(scanner.Text(), unicode.IsPunct); word != "" {
			counts[strings.ToLower(word)]++
		}
	}
	if err := scanner.Err(); err != nil {
		fmt.Fprintln(os.Stderr, "wordfreq:", err)
		os.Exit(1)
	}

	words := make([]string, 0, len(counts))
	for word := range counts {
		words = append(words, word)
	}
	sort.Strings(words)
	sort.SliceStable(words, func(i, j int) bool { return counts[words[i]] > counts[words[j]] })
	for _, word := range words[:max(0, min(*top, len(words)))] {
		fmt.Println(counts[word], word)
	}
}

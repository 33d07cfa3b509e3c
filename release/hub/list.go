package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
)

// A repository's listing may have maxListingBytes in all, on up to maxPages.
const maxListingBytes, maxPages = 32 << 20, 200

// Listing is a repository's files, as slash paths.
type Listing struct {
	Files []string
	// Partial says why these are only the files in the cache, if they are.
	Partial error
}

// List names the files of a's repository. If the hub cannot be reached, those that are in the cache will do.
func (c *Client) List(ctx context.Context, a Address) (Listing, error) {
	cached := c.cacheOf(a).files(a)
	if c.cutOff == nil {
		var files []string
		err := c.patiently(ctx, len(cached) > 0, func() (err error) {
			files, err = c.list(ctx, a)
			return err
		})
		if err == nil {
			return Listing{Files: slices.DeleteFunc(files, func(file string) bool { return !isPlainPath(file) })}, nil
		}
		if ctx.Err() != nil {
			return Listing{}, ctx.Err()
		}
		if len(cached) == 0 || !errors.As(err, new(passing)) {
			return Listing{}, fmt.Errorf("%v: %w", a, err)
		}
		c.cutOff = err
	}
	if len(cached) == 0 {
		return Listing{}, fmt.Errorf("%v: %w, and %w", a, ErrNotCached, c.cutOff)
	}
	return Listing{Files: cached, Partial: c.cutOff}, nil
}

// list takes the repository's description, which names every file at once, or else its tree, which is all that some mirrors have.
func (c *Client) list(ctx context.Context, a Address) (files []string, err error) {
	api := c.endpoint + "/api/models/" + a.Repo
	room := int64(maxListingBytes)
	var description struct {
		Siblings []struct {
			Name string `json:"rfilename"`
		}
	}
	_, err = c.getJSON(ctx, api+"/revision/"+url.PathEscape(a.Revision), &description, &room)
	for _, file := range description.Siblings {
		files = append(files, file.Name)
	}
	if len(files) > 0 || err != nil && !errors.Is(err, ErrMissing) {
		return files, err
	}
	tree := api + "/tree/" + url.PathEscape(a.Revision) + "?"
	query := "recursive=true"
	for range maxPages {
		var entries []struct{ Type, Path string }
		query, err = c.getJSON(ctx, tree+query, &entries, &room)
		if errors.Is(err, ErrMissing) {
			return nil, errors.New("the hub lists no such repository or revision: check the names and their letter case, or name one of its files")
		}
		for _, entry := range entries {
			if entry.Type == "file" {
				files = append(files, entry.Path)
			}
		}
		if err != nil || query == "" {
			return files, err
		}
	}
	return nil, errLongListing
}

var errLongListing = errors.New("the repository has too many files to list: name one, as hf://OWNER/REPO/FILE")

// nextPage takes only the query of a link, so that the token goes to no other host, and a mirror is not passed by.
var nextPage = regexp.MustCompile(`<[^>?]*\?([^>]*)>;\s*rel="next"`)

// getJSON takes what it reads from room, and returns the query for the next page if there is one.
func (c *Client) getJSON(ctx context.Context, address string, into any, room *int64) (next string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, c.askTimeout)
	defer cancel()
	r, err := c.requestFor(ctx, http.MethodGet, address)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{CheckRedirect: keepTokenHome}).Do(r)
	if err != nil {
		return "", unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", refusal(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, *room))
	*room -= int64(len(body))
	switch {
	case err != nil:
		return "", unreachable(err)
	case *room == 0:
		return "", errLongListing
	case json.Unmarshal(body, into) != nil:
		return "", errors.New("the answer is no list of files, so it is not from a Hugging Face hub: check HF_ENDPOINT and any proxy")
	}
	if link := nextPage.FindStringSubmatch(response.Header.Get("Link")); link != nil {
		next = link[1]
	}
	return next, nil
}

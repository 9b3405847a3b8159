// Verify a capture from your own pad, or ask for a signature on the customer's screen.
//   TILLSIGN_TOKEN=$(tillsign token) dotnet run Pay.cs verify CUSTOMER FILE
//   TILLSIGN_TOKEN=$(tillsign token) dotnet run Pay.cs screen CUSTOMER AMOUNT SCREEN
#:property PublishAot=false
using System.Text.Json.Nodes;
using static System.Uri;

var till = Environment.GetEnvironmentVariable("TILLSIGN_URL") ?? "http://127.0.0.1:8470";
var id = Guid.NewGuid().ToString(); // one for each payment, kept for its retries
using var http = new HttpClient { BaseAddress = new($"{till}/v1/"), Timeout = TimeSpan.FromSeconds(35) };
http.DefaultRequestHeaders.Authorization = new("Bearer", Environment.GetEnvironmentVariable("TILLSIGN_TOKEN"));
http.DefaultRequestHeaders.Add("Idempotency-Key", id);

var outcome = args[0] == "verify"
    ? await Verify(args[1], File.ReadAllBytes(args[2]))
    : await OnScreen(args[1], args[2], args[3]);
Console.WriteLine(outcome);
return outcome is "accept" or "accepted" ? 0 : 1;

async Task<string> Verify(string customer, byte[] capture)
{
    var path = $"verify?customer={EscapeDataString(customer)}";
    var verdict = await Call(() => http.PostAsync(path, new ByteArrayContent(capture)));
    return (string)verdict["decision"]!;
}

async Task<string> OnScreen(string customer, string amount, string screen)
{
    var terms = $"customer={EscapeDataString(customer)}&amount={EscapeDataString(amount)}&screen={EscapeDataString(screen)}";
    var payment = await Call(() => http.PostAsync($"payments?id={id}&{terms}", null));
    while (!(bool)payment["final"]!)
        payment = await Call(() => http.GetAsync($"payments?id={id}&wait=25"));
    return (string)payment["state"]!;
}

// Each of these requests is safe to repeat, so it rides out a lost answer or a restart.
async Task<JsonNode> Call(Func<Task<HttpResponseMessage>> send)
{
    for (var triesLeft = 15; ; triesLeft--)
    {
        try
        {
            using var answer = await send();
            var body = await answer.Content.ReadAsStringAsync();
            if (answer.IsSuccessStatusCode) return JsonNode.Parse(body)!;
            var busy = (int)answer.StatusCode is 429 or 503;
            if (!busy || triesLeft == 0) throw new InvalidOperationException(body);
        }
        catch (Exception noAnswer) when (noAnswer is HttpRequestException or TaskCanceledException && triesLeft > 0) { }
        await Task.Delay(2000);
    }
}

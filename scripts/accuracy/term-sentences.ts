// Rare names and terms, each in a sentence, all written by a model. The term is in braces.
const parse = (lines: string): { term: string; sentence: string }[] =>
  lines
    .trim()
    .split(/\n\s*/)
    .map((line) => ({ term: /\{(.*)\}/.exec(line)?.[1] ?? '', sentence: line.replace(/[{}]/g, '') }));

/** The matcher's thresholds were chosen on these. */
export const TUNING = parse(`
  The doctor switched me to {Xarelto} last spring.
  I take {lisinopril} every morning with breakfast.
  She needs a refill of {atorvastatin} before Friday.
  Is {Ozempic} covered by my plan?
  He was given {metoprolol} after the surgery.
  The pharmacy has run out of {Eliquis} again.
  We moved the dashboards to {Grafana} this year.
  Our cluster runs on {Kubernetes} in two regions.
  The messages go through {Twilio} before they reach us.
  We keep the events in {ClickHouse} for a month.
  The agent is built with {Pipecat} and a small model.
  Please deploy it on {Vercel} tonight.
  I would like to speak with {Okonkwo} in billing.
  Please ask {Kowalczyk} to call me back.
  The appointment is with {Doctor Venkatesan} on Monday.
  My name is {Anneliese Brandt} and I have a question.
  Send the contract to {Thaddeus} when it is ready.
  The meeting with {Yevgenia} was moved again.
  We are driving to {Schenectady} in the morning.
  The parcel went to {Poughkeepsie} by mistake.
  She grew up near {Ljubljana} and moved here later.
  I ordered the {Zentrova} blender last week.
  My {Quillbrook} account has been locked.
  The {Norvane} router keeps dropping the connection.
  Can I pay with {Klarna} at the checkout?
  They diagnosed {diverticulitis} at the clinic.
  I would like the {gochujang} sauce on the side.
  We bought the {Husqvarna} mower in April.
  The invoice came from {Brightwyn} yesterday.
  Ask {Marisol Quintero} about the refund.
`);

/** These were not looked at while choosing them. */
export const HELD_OUT = parse(`
  My mother takes {levothyroxine} for her thyroid.
  The nurse mentioned {Jardiance} as another choice.
  I stopped the {gabapentin} because it made me dizzy.
  They want to start him on {Keytruda} next month.
  Does {omeprazole} interact with anything else?
  She has been on {Humira} for three years.
  I need more {sertraline} before I travel.
  The vet prescribed {Apoquel} for the itching.
  He had a dose of {ondansetron} in the ambulance.
  We send the traces to {Datadog} at the moment.
  The backend uses {Supabase} for storage.
  All the secrets are kept by {HashiCorp} for us.
  The calls are routed by {Telnyx} in Europe.
  We replaced the old queue with {Redpanda} in June.
  The model was trained with {PyTorch} on one machine.
  Our tickets are all in {Zendesk} now.
  The site sits behind {Akamai} for speed.
  Please transfer me to {Adebayo} in sales.
  I spoke to {Krzysztof} about this yesterday.
  The form was signed by {Ishikawa} last week.
  This is {Priyanka Raghavan} calling about my order.
  Tell {Bartholomew Finch} that I will be late.
  My case worker is {Oyelaran} at the city office.
  The policy is in the name of {Gwendolyn Pruitt} and her son.
  Has {Mireille} sent the drawings yet?
  I have a booking under {Szabo} for tonight.
  Our contact there is {Takahashi} in the legal team.
  We are staying in {Kissimmee} for the week.
  The truck is stuck outside {Tuscaloosa} right now.
  They opened an office in {Wollongong} last year.
  My flight connects through {Reykjavik} on the way home.
  The store in {Waukesha} closes early.
  I signed up for {Lumivex} during the sale.
  The {Corvanta} card was declined this morning.
  Is the {Aerolith} jacket back in stock?
  We get our internet from {Fibrelynx} at home.
  Please cancel my {Vantiqo} subscription today.
  The {Solmara} cream gave me a rash.
  He suffers from {costochondritis} in the winter.
  The scan showed {spondylosis} in the neck.
  Add some {zaatar} to the bread before baking.
  I drive a {Koenigsegg} only in my dreams.
  The {Miele} dishwasher is leaking again.
  We ordered the {Breville} kettle in silver.
  The claim is with {Aetna} at the moment.
  Our payroll goes through {Paylocity} every month.
  The lesson covers {Dijkstra} and shortest paths.
  I met {Rosalind Achterberg} at the conference.
  The tour ends in {Oaxaca} on Sunday.
  Could you check the {Tessaly} order for me?
`);

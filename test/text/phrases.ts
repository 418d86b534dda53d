// Spoken phrases and their written forms. A model wrote them all.
const lines = (text: string) => text.trim().split(/\n\s*/);
const pairs = (text: string) => lines(text).map((line) => line.split(' => ') as [string, string]);

export const SMART = pairs(`
  zero => 0
  one => 1
  seven => 7
  eleven => 11
  twenty => 20
  twenty one => 21
  ninety nine bottles => 99 bottles
  forty-two => 42
  one hundred => 100
  a hundred people came => 100 people came
  a hundred and one => 101
  one hundred and five => 105
  one hundred five => 105
  three hundred twelve => 312
  nine hundred ninety nine => 999
  twelve hundred => 1200
  twenty five hundred => 2500
  a thousand => 1000
  one thousand and one => 1001
  two thousand five hundred => 2500
  ten thousand => 10,000
  forty two thousand and seven => 42,007
  one hundred thousand => 100,000
  a hundred and fifty thousand => 150,000
  three hundred forty five thousand six hundred seventy eight => 345,678
  two million => 2 million
  two million three hundred thousand => 2,300,000
  seven billion people => 7 billion people
  one billion two hundred million => 1,200,000,000
  between one hundred and two hundred => between 100 and 200
  between two thousand and three thousand => between 2000 and 3000
  five and six => 5 and 6
  three or four days => 3 or 4 days
  two twenty inch wheels => 2 20 inch wheels
  press one => press 1
  press one for sales or two for support => press 1 for sales or 2 for support
  option one is cheaper => option 1 is cheaper
  wait one minute => wait 1 minute
  for one year => for 1 year
  chapter eleven => chapter 11
  the fourth time => the 4th time
  the eleventh hour => the 11th hour
  her twelfth birthday => her 12th birthday
  the twentieth century => the 20th century
  the twenty first century => the 21st century
  on the twenty second => on the 22nd
  the twenty-third => the 23rd
  the one hundredth visitor => the 100th visitor
  the hundred and first => the 101st
  one hundred and twelfth street => 112th street
  the first floor => the 1st floor
  second avenue => 2nd avenue
  third grade => 3rd grade
  thirty seconds => 30 seconds
  three point one four => 3.14
  zero point five => 0.5
  point five => 0.5
  oh point seven five => 0.75
  two point oh => 2.0
  ninety eight point six degrees => 98.6 degrees
  one point twenty five => 1.25
  three point zero zero one => 3.001
  two point five million => 2.5 million
  one hundred point two => 100.2
  minus five degrees => -5 degrees
  ten minus five => 10 minus 5
  at this point five people left => at this point 5 people left
  four one one one => 4111
  one two three => 123
  four two => 42
  zero zero seven => 007
  oh seven nine => 079
  four oh four => 404
  five oh => 50
  double oh seven => 007
  double five => 55
  four triple one => 4111
  nine double two treble eight => 922888
  my pin is one nine oh two => my pin is 1902
  room three twelve => room 312
  flight fourteen ninety two => flight 1492
  extension oh five => extension 05
  twelve thirty four fifty six => 123456
  four one one one one one one one one one one one one one one one => 4111 1111 1111 1111
  nine one one => 911
  oh no five is too many => oh no 5 is too many
  oh five people => oh 5 people
  five five five one two three four => 5551234
  four one five five five five two six seven one => 415-555-2671
  two one two five five five oh one nine nine => 212-555-0199
  one eight hundred five five five one two one two => 1-800-555-1212
  eight hundred five five five twelve twelve => 800-555-1212
  call six five oh double five five one two three four now => call 650-555-1234 now
  oh two oh seven nine four six oh nine five eight => 02079460958
  one dollar => $1
  five dollars => $5
  twenty five dollars => $25
  twenty five dollars and fifty cents => $25.50
  three dollars and five cents => $3.05
  nine dollars ninety nine cents => $9.99
  five dollars fifty => $5.50
  it is five dollars fifty a month => it is $5.50 a month
  ten dollars and two tickets => $10 and 2 tickets
  a hundred dollars => $100
  twelve hundred dollars => $1,200
  one thousand two hundred thirty four dollars and fifty six cents => $1,234.56
  two million dollars => $2 million
  a million dollars => $1 million
  one point five billion dollars => $1.5 billion
  two point five dollars => $2.50
  fifty cents => 50 cents
  forty euros => €40
  nine euros and twenty cents => €9.20
  four pounds and ten pence => £4.10
  it weighs ten pounds => it weighs 10 pounds
  a twenty dollar bill => a $20 bill
  five percent => 5%
  one percent => 1%
  a hundred percent => 100%
  twelve per cent => 12%
  ninety nine point nine percent => 99.9%
  point five percent => 0.5%
  up ten to fifteen percent => up 10 to 15%
  january fifth => January 5th
  january the fifth => January 5th
  july fourth seventeen seventy six => July 4, 1776
  march third twenty twenty four => March 3, 2024
  december twenty fifth two thousand and ten => December 25, 2010
  june first nineteen oh five => June 1, 1905
  october thirty first nineteen ninety nine => October 31, 1999
  february second => February 2nd
  april fifteen => April 15
  august twenty one twenty twenty => August 21, 2020
  september twenty twenty six => September 2026
  may two thousand => May 2000
  on may first => on May 1st
  may twentieth => May 20th
  hello three nine delta => hello 39 delta
  I march fifth => I march 5th
  I had one two many => I had one two many
  five six of them => five six of them
  maybe three four => maybe three four
  say March fifth => say March 5th
  the first of may => the 1st of May
  the twenty second of november nineteen sixty three => the 22nd of November 1963
  monday march second => monday March 2nd
  in nineteen eighty four => in 1984
  since twenty twenty => since 2020
  twenty oh eight => 2008
  two thousand nineteen => 2019
  three pm => 3 PM
  three p m => 3 PM
  one a m => 1 AM
  three thirty pm => 3:30 PM
  seven oh five a m => 7:05 AM
  eleven forty five p m => 11:45 PM
  twelve fifteen am => 12:15 AM
  at three thirty => at 3:30
  until ten fifteen => until 10:15
  at one twenty => at 1:20
  six forty five in the morning => 6:45 in the morning
  five o'clock => 5 o'clock
  at one o'clock => at 1 o'clock
  from nine to five => from 9 to 5
  june third at two pm => June 3rd at 2 PM
  john at example dot com => john@example.com
  jane dot doe at example dot org => jane.doe@example.org
  write to support at example dot co dot uk please => write to support@example.co.uk please
  sam underscore lee at mail dot example dot net => sam_lee@mail.example.net
  kim four two at example dot com => kim42@example.com
  ana dash maria at my dash shop dot io => ana-maria@my-shop.io
  my email is pat at example dot edu => my email is pat@example.edu
  visit us at example dot com => visit us at example.com
  w w w dot example dot com => www.example.com
  example dot com slash help => example.com/help
  It costs 25 dollars. => It costs $25.
  That's 1,200 dollars and 50 cents. => That's $1,200.50.
  About 3.5 million dollars. => About $3.5 million.
  Only 15 percent, I think. => Only 15%, I think.
  Twenty-five people came. => 25 people came.
  I have three, maybe four. => I have 3, maybe 4.
  Four, one, one, one. => 4111.
  It's 4, 1, 1, 1. => It's 4111.
  The code is 7 3 9 2. => The code is 7392.
  It's 4-1-1-1. => It's 4111.
  Call 415 555 2671. => Call 415-555-2671.
  Come at 3 p.m. on Friday. => Come at 3 PM on Friday.
  Come at 3 p.m. Friday. => Come at 3 PM Friday.
  We close at 5.30 p.m. => We close at 5:30 PM.
  It was January 5th, 2024. => It was January 5, 2024.
  Born March third, nineteen eighty. => Born March 3, 1980.
  Write to John at example.com. => Write to john@example.com.
  I counted twenty. Five were red. => I counted 20. 5 were red.
  She said "forty two" twice. => She said "42" twice.
  Press four, six, or eight. => Press 4, 6, or 8.
  Is it fifty dollars? => Is it $50?
  it costs a dollar fifty => it costs $1.50
  two and a half percent => 2.5%
  three and a half million dollars => $3.5 million
  can we do four fifteen tomorrow => can we do 4:15 tomorrow
  from nine thirty to ten thirty => from 9:30 to 10:30
  between two fifteen and two forty five => between 2:15 and 2:45
  around ten fifteen minutes => around 10 15 minutes
  i live at four twenty main street => i live at 420 main street
  the nineteen nineties => the 1990s
  the eighteen hundreds => the 1800s
  a n n a at example dot fr => anna@example.fr
  you can apply at example dot gov => you can apply at example.gov
  It was 20 thousand dollars. => It was $20,000.
  Call 415, 555, 2671. => Call 415-555-2671.
  It's four-one-one-one. => It's 4111.
  One thousand, two hundred dollars. => $1,200.
  One thousand, two thousand. => 1000, 2000.
  In two thousand, five people left. => In 2000, 5 people left.
  one or two days => 1 or 2 days
  tango one => tango 1
  it costs nine ninety-nine => it costs nine ninety-nine
  Count one, two, three, four. => Count 1, 2, 3, 4.
  it takes two three days => it takes 2 3 days
  one point five eight thousand => 1.58 thousand
  two point five hundred dollars => $2.5 hundred
  We met at Amazon dot com. => We met at Amazon.com.
  I shop at Target dot com => I shop at Target.com
  I met John at Amazon dot com => I met John at Amazon.com
  I sent the bill at Verizon dot com => I sent the bill at Verizon.com
  I got help at example dot com => I got help at example.com
  j dot k l at g mail dot com => j.kl@gmail.com
  it is j o e seven at hot mail dot com => it is joe7@hotmail.com
  My email is J-O-H-N at gmail.com. => My email is john@gmail.com.
  It's 4155552671. => It's 415-555-2671.
  It's 41-555-52671. => It's 415-555-2671.
  My number is 4155 552 671. => My number is 415-555-2671.
  It's 453-271986-024-9357. => It's 4532 7198 6024 9357.
  It's 4532719860249357. => It's 4532 7198 6024 9357.
  Use 3782 8224 6310 005. => Use 3782 822463 10005.
  order four one five five five five two six seven one => order 4155552671
`);

export const BRITISH = pairs(`
  It's CB2-1-TQ. => It's CB2 1TQ.
  c b two one t q => CB2 1TQ
  s w one a two a a please => SW1A 2AA please
  it leaves at nineteen forty five => it leaves at 19:45
  the nineteen forty five train => the nineteen forty five train
  at twenty one oh five => at 21:05
  in nineteen forty five => in 1945
  that is twenty five pounds => that is £25
  three pounds fifty => £3.50
  it weighs ten pounds => it weighs 10 pounds
  two pounds of apples => 2 pounds of apples
  Ring 07700900123. => Ring 07700 900123.
  oh two oh seven nine four six oh nine five eight => 020 7946 0958
  It's 4155552671. => It's 4155552671.
`);

export const NUMERALS = pairs(`
  nine hundred => 900
  five five five => 5 5 5
  four oh four => 4 0 4
  double five => 5 5
  triple seven two => 7 7 7 2
  twenty one => 21
  twelve thousand three hundred => 12300
  two million => 2000000
  a hundred and ten => 110
  three point one four => 3.14
  the twenty first => the 21st
  the fifth of june => the 5th of june
  march third or the first of may => march 3rd or the 1st of may
  nineteen eighty four => 1984
  twenty five dollars => 25 dollars
  ten percent => 10 percent
  three thirty => 3 30
  press one => press 1
  Four, one, one. => 4, 1, 1.
  Forty-two, please. => 42, please.
  john at example dot com has two => john at example dot com has 2
`);

/** With either option. */
export const UNCHANGED = lines(`
  one of them
  wait a second
  no one came
  no one knows why
  the one i want
  this one is better
  that one
  which one do you mean
  any one will do
  every one of us
  each one has a name
  another one please
  the only one left
  the last one
  the next one
  the other one
  the blue one
  a good one
  the wrong one
  the same one
  my little one
  a loved one
  one another
  one day we will know
  one more thing
  one moment please
  one second please
  one way or another
  one should never assume
  one can only hope
  one must be careful
  one who knows
  one by one
  one at a time
  one on one
  on the one hand
  at one point we stopped
  i want one
  do you have one
  i need one too
  pick one
  they moved as one
  i for one agree
  one of these days
  back to square one
  just a second
  give me a second
  hold on a second
  per second
  a second opinion
  on second thought
  second to none
  i second that
  a split second
  second hand shop
  first of all
  at first
  first come first served
  my first name
  first aid
  safety first
  the first time
  first and foremost
  a third party
  a third of them
  one third of it
  two thirds of them
  three quarters full
  a fifth of the budget
  one half
  half an hour
  a quarter past
  a couple of days
  a dozen eggs
  hundreds of people
  thousands of calls
  millions of years
  thanks a million
  a million reasons
  the twenties
  in her forties
  fifty fifty
  twenty four seven
  on cloud nine
  high five
  ground zero
  oh no
  oh i see
  oh oh
  oh well
  double check that
  a double room
  triple the price
  the point is clear
  a good point
  point taken
  you may first want to ask
  they march on
  may i help you
  it may be so
  an august body
  april is my sister
  i am at home
  look at the dot
  connect the dot to the line
  meet me at noon
  a dash of salt
  the dot com bubble
  pay in dollars
  a large percent of it
  my two-year-old
  someone won the race
  we ate too
  once or twice
  often forgotten
  tennis at the tent
  It costs $25.50.
  About 15% of them.
  We open at 9:30.
  Call 415-555-2671.
  It was 2024.
  There were 1,200 people.
  Version 2.0 is out.
  On the 5th, I think.
  Mail john@example.com today.
  Oh, I didn't know.
  One of them, I think.
  Wait a second.
  No one.
  half a million dollars
  a quarter of a million dollars
  the cheaper one please
  that's a tough one
  is there one near me
  which one am i
  Sizes 6, 7, 8, 9 are sold out.
  They cost 250, 500, 1000.
  I have picked one up
  in the first place
  a flight one way
  It was 7.2, 4, 8, 9, 10.
  a million and a half
  twenty thirty thousand
  nineteen ninety nine a month
  nineteen ninety nine plus tax
  It costs nineteen ninety nine.
  Your total is twenty forty five.
  That comes to eighteen seventy five.
  They charged me nineteen ninety five.
  The amount is 4155550134.
  One year I stayed.
  I have twenty twenty vision
  a twenty eighty split
  three-hundred and sixteen
  Fourth, she left.
  It is a Big Five orchestra.
  We met at 08:02 PM there.
  she handed one over
  a thirty second commercial
  two to three hundred
  between five and six thousand
  a couple hundred and fifty
  one hundredth of a second
  version one point two point three
  john smith at gmail dot com
  the bank of america dot com site
  Order number 4155552671 is late.
  It's 4111-2222-3333-4445.
  From 25000-30000 people.
  It was 2024-03-15 10 times.
  There are 2000000000 of them.
`);
